#pragma once

#include <cstring>
#include <vector>

#include "runtime/aligned_buffer.h"
#include "search_spaces/reference/comparison.h"
#include "search_spaces/reference/samples.h"

namespace hone {

// Random inputs for a program, room for its outputs, and the interpreter's verdict on them.
class Tensors {
 public:
  explicit Tensors(const Program& program)
      : program_(program), sample_(DrawSample(program, SampleKind::kRandom, 1)) {
    for (size_t id = 0; id < program.tensors.size(); ++id) {
      const Tensor& tensor = program.tensors[id];
      buffers_.emplace_back(tensor.role == Role::kTemporary ? 0 : tensor.SizeBytes());
      if (tensor.IsGiven()) EncodeWhole(tensor, sample_[id], buffers_.back().data());
    }
  }

  // In the order that the kernel declares them.
  void* operator[](int id) const { return buffers_[id].data(); }

  template <typename Pointer>
  std::vector<Pointer> Pointers(const std::vector<int>& ids) const {
    std::vector<Pointer> pointers;
    pointers.reserve(ids.size());
    for (const int id : ids) pointers.push_back((*this)[id]);
    return pointers;
  }

  // Poisons the outputs, calls `run`, and describes the first wrong element.
  std::optional<std::string> Check(const std::function<void()>& run) const {
    const std::vector<int> outputs = program_.WithRole(Role::kOutput);
    for (const int id : outputs) std::memset((*this)[id], 0xFF, buffers_[id].size());
    run();
    for (const int id : outputs) {
      if (auto mismatch = FindMismatch(program_.tensors[id], sample_[id], (*this)[id])) return mismatch;
    }
    return std::nullopt;
  }

 private:
  const Program& program_;
  Sample sample_;
  std::vector<AlignedBuffer> buffers_;
};

}  // namespace hone
