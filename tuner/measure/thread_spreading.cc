#include "tuner/measure/thread_spreading.h"

#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <optional>

#include "search_spaces/text.h"

namespace hone {
namespace {

// Nothing unless the thread is running, or waiting for its CPU.
std::optional<int64_t> CpuOf(const std::filesystem::path& task) {
  std::string line;
  std::getline(std::ifstream(task / "stat"), line);
  // These count from the end of the thread's name, which may have spaces.
  constexpr size_t kStateField = 1;
  constexpr size_t kCpuField = 37;
  const std::vector<std::string> fields = Split(line.substr(line.rfind(')') + 1), ' ');
  if (fields.size() <= kCpuField || fields[kStateField] != "R") return std::nullopt;
  return ParseInteger(fields[kCpuField]);
}

void Avoid(pid_t thread, const cpu_set_t& taken) {
  cpu_set_t allowed;
  if (sched_getaffinity(thread, sizeof allowed, &allowed) != 0) return;
  cpu_set_t free;
  CPU_AND(&free, &allowed, &taken);
  CPU_XOR(&free, &free, &allowed);
  if (CPU_COUNT(&free) > 0 && sched_setaffinity(thread, sizeof free, &free) == 0)
    sched_setaffinity(thread, sizeof allowed, &allowed);
}

}  // namespace

void SpreadThreads() {
  cpu_set_t taken;
  CPU_ZERO(&taken);
  CPU_SET(sched_getcpu(), &taken);
  std::vector<std::pair<pid_t, std::filesystem::path>> crowded;
  std::error_code ignored;
  for (const std::filesystem::path& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    const auto thread = static_cast<pid_t>(ParseInteger(task.filename().string()).value_or(0));
    const std::optional<int64_t> cpu = thread != gettid() ? CpuOf(task) : std::nullopt;
    if (!cpu) continue;
    if (CPU_ISSET(*cpu, &taken)) crowded.emplace_back(thread, task);
    CPU_SET(*cpu, &taken);
  }
  for (const auto& [thread, task] : crowded) {
    Avoid(thread, taken);
    if (const std::optional<int64_t> cpu = CpuOf(task)) CPU_SET(*cpu, &taken);
  }
}

}  // namespace hone
