#pragma once

#include <algorithm>

#include "codegen/loop_ir/builder.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone {

// Hands out a block's shared memory.
class SharedMemory {
 public:
  explicit SharedMemory(ir::Builder& builder) : builder_(builder) {}

  int Allocate(const std::string& name, ScalarType type, int64_t elements) {
    const int buffer = builder_.AddBuffer({name, type, elements, ir::Place::kShared, used_bytes_});
    used_bytes_ += RoundUp(elements * Bytes(type), kGpuVectorBytes);
    most_bytes_ = std::max(most_bytes_, used_bytes_);
    return buffer;
  }

  int64_t used_bytes() const { return used_bytes_; }
  int64_t most_bytes() const { return most_bytes_; }
  // Frees everything allocated since used_bytes() was `bytes`.
  void Rewind(int64_t bytes) { used_bytes_ = bytes; }

 private:
  ir::Builder& builder_;
  int64_t used_bytes_ = 0;
  int64_t most_bytes_ = 0;
};

}  // namespace hone
