#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <functional>
#include <system_error>
#include <utility>

#include "search_spaces/error.h"

namespace hone {

class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int number) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_ = -1;
};

// Returns the result of a system call, or throws Error with its errno.
inline int CheckSystem(int result, std::string_view doing) {
  if (result < 0) Fail("cannot {}: {}", doing, std::generic_category().message(errno));
  return result;
}

// Takes the next piece of a file's contents.
using Sink = std::function<void(std::string_view)>;

// `write` fills a temporary beside `path`, which then takes its place on disk in one step. Throws Error, also
// for a stream and for what results/overwrite_guard.h protects.
void ReplaceFile(const std::string& path, const std::function<void(const std::string& temporary)>& write,
                 bool read_only = false);
// Replaces a file, or adds to a stream such as a pipe or /dev/stdout. Throws Error if any of it is not
// written, or if CheckOutput refuses the path.
void WriteFile(const std::string& path, const std::function<void(const Sink&)>& produce);
void WriteFile(const std::string& path, std::string_view contents);

}  // namespace hone
