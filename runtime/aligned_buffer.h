#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

namespace hone {

// Uninitialised memory that starts on a cache line.
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  // Huge pages are physically contiguous, so a buffer spreads evenly over the L2 cache, but they take
  // memory whether or not it is touched.
  enum class Pages : uint8_t { kSmall, kHugeIfLarge, kHuge };

  // Throws Error if the memory cannot be had.
  explicit AlignedBuffer(int64_t bytes, Pages pages = Pages::kHugeIfLarge);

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
