// A user's options for sbatch, sorted by which of a run's jobs they may go to.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone {

struct SbatchOptions {
  std::vector<std::string> for_every_job;
  // The last job waits for the arrays, and so for whatever they wait for.
  std::vector<std::string> for_arrays;
  bool names_time = false;
  bool names_clusters = false;
  bool waits = false;
};

// Reads `words` as sbatch does: short options, alone or joined; long ones, whole or shortened; and values
// attached or in the next word. Throws Error, naming it, for an option that would undo the run's jobs.
SbatchOptions ReadSbatchOptions(const std::vector<std::string>& words, int64_t shards);

}  // namespace hone
