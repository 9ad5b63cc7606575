#include "runtime/miss_log.h"

#include <fcntl.h>
#include <llvm/ADT/StringRef.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "results/destination.h"
#include "results/files.h"
#include "results/sqlite.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/suite.h"

namespace hone {
namespace {

constexpr int kLockTries = 200;
constexpr auto kLockPause = std::chrono::milliseconds(1);
// A weight has room to grow where it stands, so no other line is ever rewritten.
constexpr int kWeightWidth = 18;

FileDescriptor Open(const std::string& path) {
  if (Locate(path).is_stream) Fail("the miss log {} is a pipe, a device or an open stream, not a file", path);
  return FileDescriptor(
      CheckSystem(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), "write the miss log " + path));
}

// A line that is cut short, as on a full disk, would spoil the whole suite.
void Append(const FileDescriptor& file, int64_t end, const std::string& text) {
  if (pwrite(file.get(), text.data(), text.size(), end) != std::ssize(text))
    CheckSystem(ftruncate(file.get(), end), "write the miss log");
}

}  // namespace

std::string OpenMissLog(const std::string& path) {
  if (!llvm::StringRef(path).ends_with_insensitive(".suite"))
    Fail("the miss log {} must be a .suite file", path);
  if (sql::IsSqliteFile(path)) Fail("the miss log {} would overwrite a database", path);
  Open(path);
  return std::filesystem::absolute(path);
}

Miss::Miss(std::string log, const WorkloadSpec& workload)
    : log_(std::move(log)), line_(SuiteLineBeforeWeight(workload).value_or("")) {
  Add(1);
}

void Miss::Add(int64_t weight) const noexcept try {
  if (weight == 0 || line_.empty()) return;
  const FileDescriptor file = Open(log_);
  for (int tries = 0; flock(file.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (tries == kLockTries) return;
    std::this_thread::sleep_for(kLockPause);
  }
  std::ifstream in(log_, std::ios::binary);
  int64_t place = 0;
  int64_t lines = 0;
  std::string line;
  for (; std::getline(in, line); ++lines, place += std::ssize(line) + 1) {
    if (line.starts_with(line_) && line.size() == line_.size() + kWeightWidth) break;
  }
  const bool known = !in.fail();
  if (known) weight += std::strtoll(&line[line_.size()], nullptr, 10);
  const std::string text = fmt::format("{}{:<{}}\n", line_, weight, kWeightWidth);
  if (known) {
    CheckSystem(static_cast<int>(pwrite(file.get(), text.data(), text.size(), place)), "write the miss log");
    return;
  }
  // The file stays a suite that can be read.
  if (lines >= kMaxSuiteWorkloads || place + std::ssize(text) > kMaxTextFileBytes) return;
  const int64_t end = lseek(file.get(), 0, SEEK_END);
  const bool last_line_is_open = place > end;
  Append(file, end, last_line_is_open ? "\n" + text : text);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace hone
