#include "tuner/measure/gpu_comparer.h"

#include <fmt/ranges.h>

#include "runtime/kernel_compiler.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/workload.h"

namespace hone {
namespace {

// FindMismatch's test, as a kernel.
Program ComparingProgram(const Tensor& tensor, const std::vector<int64_t>& periods) {
  std::vector<std::string> indices;
  std::vector<std::string> in_period;
  for (size_t d = 0; d < periods.size(); ++d) {
    indices.push_back(fmt::format("i{}", d));
    in_period.push_back(fmt::format("i{} % {}", d, periods[d]));
  }
  const std::string text = fmt::format(
      "kernel differ(y: {0}, v: f64[{1}], e: f64[{1}]) -> (wrong: i32) {{\n"
      "  wrong = max[{2}](select(abs(y[{2}] - v[{3}]) <= e[{3}] or y[{2}] == v[{3}] or e[{3}] == inf or\n"
      "                          (y[{2}] != y[{2}] and v[{3}] != v[{3}]), 0, 1))\n"
      "}}",
      tensor.TypeText(), fmt::join(periods, ", "), fmt::join(indices, ", "), fmt::join(in_period, ", "));
  return BindWorkload({.source = {"<built-in>", text}}).program;
}

}  // namespace

GpuComparer::GpuComparer(const std::shared_ptr<Gpu>& gpu, const Target& target, const Tensor& tensor,
                         const TensorValues& expected)
    : gpu_(gpu), verdict_(gpu->Allocate(sizeof(int32_t))) {
  const Program program = ComparingProgram(tensor, expected.periods);
  kernel_ = std::make_unique<GpuKernel>(
      gpu,
      LoadCode(program, KernelCompiler::Shared().Compile(program, target, DefaultSchedule(program, target))));
  const auto bytes = static_cast<int64_t>(expected.values.size() * sizeof(double));
  values_ = gpu->Allocate(bytes);
  errors_ = gpu->Allocate(bytes);
  const DeviceMemory zeros = gpu->Allocate(tensor.SizeBytes());
  gpu->Fill(values_.get(), 0, bytes, nullptr);
  gpu->Fill(errors_.get(), 0, bytes, nullptr);
  gpu->Fill(zeros.get(), 0, tensor.SizeBytes(), nullptr);
  gpu->Fill(zeros.get() + tensor.SizeBytes() - 1, 1, 1, nullptr);
  if (Admits(zeros.get())) Fail("the device is at fault: comparing on it misses a wrong element");
  gpu->Copy(values_.get(), expected.values.data(), bytes, nullptr);
  if (!expected.errors.empty()) gpu->Copy(errors_.get(), expected.errors.data(), bytes, nullptr);
}

bool GpuComparer::Admits(char* elements) {
  const std::array<void*, 4> arguments = {elements, values_.get(), errors_.get(), verdict_.get()};
  int32_t wrong = -1;
  gpu_->Fill(verdict_.get(), 0xFF, sizeof wrong, nullptr);
  kernel_->Run(arguments.data(), nullptr, nullptr, nullptr);
  gpu_->Copy(&wrong, verdict_.get(), sizeof wrong, nullptr);
  gpu_->Wait(nullptr);
  return wrong == 0;
}

}  // namespace hone
