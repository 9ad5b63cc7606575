#include "tuner/cli/slurm.h"

#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>

#include <array>
#include <cstdlib>

#include "search_spaces/text.h"

namespace hone {
namespace {

using Words = std::vector<std::string>;

// Options on the command line prevail over the environment, but none takes these back.
constexpr std::array kClearedVariables = {
    // The last job is no array, and hone waits for no other.
    "SBATCH_ARRAY_INX", "SBATCH_WAIT",
    // From a job that hone itself runs in, it would reach the tasks.
    "SLURM_RESTART_COUNT",
    // These make scancel pass over jobs, or ask first.
    "SCANCEL_ACCOUNT", "SCANCEL_BATCH", "SCANCEL_FULL", "SCANCEL_INTERACTIVE", "SCANCEL_NAME",
    "SCANCEL_PARTITION", "SCANCEL_QOS", "SCANCEL_STATE", "SCANCEL_USER", "SCANCEL_WCKEY"};

struct Reply {
  bool succeeded = false;
  Words lines;
};

// What the program writes to standard error reaches the user.
Reply Run(const Words& command) {
  llvm::SmallString<128> output;
  if (const std::error_code error = llvm::sys::fs::createTemporaryFile("hone-slurm", "", output))
    Fail("cannot make a temporary file: {}", error.message());
  const llvm::FileRemover remover(output);
  const std::array<std::optional<llvm::StringRef>, 3> streams = {std::nullopt, output.str(), std::nullopt};
  const int status = llvm::sys::ExecuteAndWait(
      command[0], std::vector<llvm::StringRef>(command.begin(), command.end()), std::nullopt, streams);
  return {status == 0, Split(ReadTextFile(std::string(output)), '\n')};
}

// Of sinfo's [[DAYS-]HOURS:]MINUTES:SECONDS. Nothing for any other text, such as "infinite".
std::optional<int64_t> ParseMinutes(std::string text) {
  constexpr std::array<int64_t, 4> kMinutesInField = {0, 1, 60, 24 * 60};
  std::ranges::replace(text, '-', ':');
  const Words fields = Split(text, ':');
  if (fields.size() < 2 || fields.size() > kMinutesInField.size()) return std::nullopt;
  int64_t minutes = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::optional<int64_t> count = ParseInteger(fields[fields.size() - 1 - i]);
    if (!count) return std::nullopt;
    minutes += *count * kMinutesInField[i];
  }
  return minutes;
}

}  // namespace

Slurm::Slurm() {
  const llvm::ErrorOr<std::string> found = llvm::sys::findProgramByName("sbatch");
  if (!found)
    Fail(
        "sbatch is not on the PATH; without Slurm, run `hone tune --shard I/N` and `hone db merge` yourself");
  sbatch_ = *found;
  for (const char* name : kClearedVariables) unsetenv(name);
}

std::optional<int64_t> Slurm::MostMinutes(const std::string& partitions) const {
  // One from elsewhere on the PATH may belong to another Slurm.
  const std::filesystem::path sinfo = sbatch_.parent_path() / "sinfo";
  if (!std::filesystem::exists(sinfo)) return std::nullopt;
  std::optional<int64_t> most;
  for (const std::string& line :
       Run({sinfo, "--noheader", "--partition=" + partitions, "--format=%l"}).lines) {
    if (line.empty()) continue;
    const std::optional<int64_t> minutes = ParseMinutes(line);
    if (!minutes) return std::nullopt;
    most = std::max(most, minutes);
  }
  return most;
}

Slurm::Job Slurm::Submit(Words options, const std::string& script) {
  options.insert(options.begin(), sbatch_);
  if (!cluster_.empty()) options.push_back("--clusters=" + cluster_);
  options.insert(options.end(), {"--parsable", script});
  const Reply reply = Run(options);
  // The answer is NUMBER or NUMBER;CLUSTER, among whatever a site's plugins print.
  for (const std::string& line : llvm::reverse(reply.lines)) {
    const Words fields = Split(line, ';');
    if (!ParseInteger(fields[0])) continue;
    jobs_.push_back(fields[0]);
    if (fields.size() > 1) cluster_ = fields[1];
    return {fields[0], !reply.succeeded};
  }
  Fail("sbatch refused {}", script);
}

std::string Slurm::CancelAll() {
  const Words jobs = std::exchange(jobs_, {});
  if (jobs.empty()) return "";
  const llvm::ErrorOr<std::string> scancel = llvm::sys::findProgramByName("scancel");
  Words command = {scancel ? *scancel : "scancel"};
  if (!cluster_.empty()) command.push_back("--clusters=" + cluster_);
  llvm::append_range(command, jobs);
  if (Run(command).succeeded) return fmt::format("the jobs before it are cancelled ({})", Join(jobs));
  return fmt::format("the jobs before it could not be cancelled, so run `{}`", Join(command, " "));
}

}  // namespace hone
