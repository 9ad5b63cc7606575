#include "codegen/memory_plan.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

// Threads' parts lie on separate pages, so that one core's prefetcher leaves another's lines alone.
constexpr int64_t kPageBytes = 4096;

ir::Buffer Argument(const Tensor& tensor, const std::vector<int>& arguments, int id) {
  return {tensor.name, tensor.type, tensor.Elements(), ir::Place::kArgument,
          std::ranges::find(arguments, id) - arguments.begin()};
}

}  // namespace

MemoryPlan::MemoryPlan(const Program& program, const StageGraph& graph, ir::Builder& entry,
                       ir::Builder& prepare, bool scalars_by_value)
    : program_(program),
      graph_(graph),
      entry_(entry),
      prepare_(prepare),
      scalars_by_value_(scalars_by_value) {}

int MemoryPlan::Whole(int tensor) {
  if (const auto known = whole_.find(tensor); known != whole_.end()) return known->second;
  const Tensor& about = graph_.tensors[tensor];
  if (about.role == Role::kInput || about.role == Role::kOutput) {
    ir::Buffer buffer = Argument(about, program_.Arguments(), tensor);
    if (scalars_by_value_ && about.role == Role::kInput && about.shape.empty())
      buffer.place = ir::Place::kScalar;
    return whole_[tensor] = entry_.AddBuffer(std::move(buffer));
  }
  const bool constant = about.role == Role::kConstant;
  const int buffer = Allocate(about.name, about.type, about.Elements(),
                              constant ? ir::Place::kConstants : ir::Place::kWorkspace);
  if (constant)
    prepare_.Append({ir::Copy{prepare_.AddBuffer(entry_.buffer(buffer)), ConstantSource(tensor)}});
  return whole_[tensor] = buffer;
}

int MemoryPlan::Allocate(const std::string& name, ScalarType type, int64_t elements, ir::Place place) {
  int64_t& used = used_bytes_[place];
  const int buffer = entry_.AddBuffer({name, type, elements, place, used});
  used = RoundUp(CheckedAdd(used, CheckedMultiply(elements, Bytes(type))), kBufferAlignment);
  if (place == ir::Place::kThread) {
    most_thread_bytes_ = std::max(most_thread_bytes_, used);
    most_tasks_ = std::max(most_tasks_, tasks_);
  }
  return buffer;
}

int MemoryPlan::ConstantSource(int tensor) {
  return prepare_.AddBuffer(Argument(graph_.tensors[tensor], program_.WithRole(Role::kConstant), tensor));
}

void MemoryPlan::StartThreads(int64_t tasks) {
  used_bytes_[ir::Place::kThread] = 0;
  tasks_ = tasks;
}

MemoryNeeds MemoryPlan::Finish(ir::Function& entry) const {
  const auto used = [&](ir::Place place) { return used_bytes_.contains(place) ? used_bytes_.at(place) : 0; };
  entry.thread_offset = used(ir::Place::kWorkspace);
  entry.thread_stride =
      most_tasks_ > 1 ? RoundUp(most_thread_bytes_, kPageBytes) + kPageBytes : most_thread_bytes_;
  return {used(ir::Place::kConstants),
          CheckedAdd(entry.thread_offset, CheckedMultiply(most_tasks_, entry.thread_stride))};
}

}  // namespace hone
