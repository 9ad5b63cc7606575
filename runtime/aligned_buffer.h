#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

namespace hone {

// Uninitialised memory that starts on a cache line.
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  // Throws Error if the memory cannot be had.
  explicit AlignedBuffer(int64_t bytes);

  char* data() const { return data_.get(); }
  int64_t size() const { return size_; }

 private:
  struct Free {
    void operator()(char* memory) const { std::free(memory); }
  };

  std::unique_ptr<char, Free> data_;
  int64_t size_ = 0;
};

}  // namespace hone
