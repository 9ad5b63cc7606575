// Slurm's commands.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace hone {

class Slurm {
 public:
  // Clears the variables of the environment that would change which jobs are submitted or cancelled. Throws
  // Error if there is no sbatch.
  Slurm();

  // The longest that a job may run on any of these partitions, with commas between. Nothing if there is no
  // limit, or Slurm does not say.
  std::optional<int64_t> MostMinutes(const std::string& partitions) const;

  struct Job {
    std::string number;
    bool failed = false;  // known only with --wait
  };
  // Jobs after the first go to its cluster. Throws Error if sbatch refuses the script.
  Job Submit(std::vector<std::string> options, const std::string& script);

  // Cancels every job that was submitted, and returns a sentence that says how that went; "" if there is
  // none.
  std::string CancelAll();

 private:
  std::filesystem::path sbatch_;
  std::vector<std::string> jobs_;
  std::string cluster_;  // empty for the local one
};

}  // namespace hone
