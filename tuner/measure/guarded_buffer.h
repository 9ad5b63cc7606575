#pragma once

#include <cstdint>
#include <memory>

namespace hone {

struct Unmap {
  size_t bytes = 0;
  void operator()(void* memory) const;
};

// Memory between two regions that fault on any access.
class GuardedBuffer {
 public:
  enum class End : uint8_t { kLow, kHigh };

  GuardedBuffer() = default;
  // Throws Error if the memory cannot be had.
  explicit GuardedBuffer(int64_t capacity);

  int64_t capacity() const { return capacity_; }
  // `bytes` of it, flush against the guard at `end`.
  char* Against(End end, int64_t bytes) const;
  // Writes fault too, from now on.
  void Freeze();

 private:
  std::unique_ptr<char, Unmap> mapping_;
  int64_t capacity_ = 0;
};

}  // namespace hone
