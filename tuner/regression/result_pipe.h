// Each Google Benchmark program empties its result file as it starts, so a file would keep only the last of
// those that one command runs. A named pipe keeps what all of them write.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace hone {

// Methods throw Error.
class ResultPipe {
 public:
  ResultPipe();
  ResultPipe(const ResultPipe&) = delete;
  ResultPipe& operator=(const ResultPipe&) = delete;
  ~ResultPipe();

  std::string path() const { return folder_ / "results.json"; }

  // All that is written to the path while `run` runs, on another thread; and then any file that was put there
  // in the pipe's place.
  std::string Collect(const std::function<void()>& run) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace hone
