#include <algorithm>

#include "search_spaces/schedule_space.h"
#include "search_spaces/work/needed_work.h"
#include "tuner/measure/devices.h"
#include "tuner/measure/gpu_stopwatch.h"
#include "tuner/measure/gpu_tensors.h"

namespace hone {
namespace {

constexpr int kProbeSamples = 5;

// If this fails, nothing that a candidate does on the device says anything about the candidate.
void RunKnownGoodKernel(const std::shared_ptr<Gpu>& gpu, const Target& target) {
  const Source source = {"<built-in>", "kernel twice(x: f32[1000]) -> (y: f32[1000]) { y[i] = 2 * x[i] }"};
  const Program program = BindWorkload({.source = source}).program;
  std::optional<std::string> fault;
  try {
    const GpuKernel kernel(gpu, LoadCode(program, KernelCompiler::Shared().Compile(
                                                      program, target, DefaultSchedule(program, target))));
    GpuTensors tensors(gpu, target, program);
    fault = Checker(program, 0).Check(tensors.RunnerFor(kernel), SampleKind::kRandom);
  } catch (const DeviceFault& error) {
    fault = error.what();
  }
  if (fault) Fail("the device is at fault: a kernel that is known to be good fails on it: {}", *fault);
}

class GpuDevice : public Device {
 public:
  GpuDevice(DeviceSetting setting, std::shared_ptr<Gpu> gpu)
      : setting_(std::move(setting)),
        program_(setting_.program),
        gpu_(std::move(gpu)),
        checker_(program_, setting_.seed, setting_.references),
        tensors_(gpu_, setting_.target, program_) {
    checker_.Prepare(SampleKind::kSmallIntegers);
    for (const int id : program_.Arguments()) {
      const Tensor& tensor = program_.tensors[id];
      const bool on_host = tensor.IsGiven() && tensor.shape.empty();
      arguments_.push_back(on_host ? const_cast<char*>(checker_.RandomInput(id))
                                   : buffers_.emplace_back(gpu_->Allocate(tensor.SizeBytes())).get());
      if (tensor.IsGiven() && !on_host)
        gpu_->Copy(arguments_.back(), checker_.RandomInput(id), tensor.SizeBytes(), nullptr);
    }
    for (const int id : program_.WithRole(Role::kConstant)) const_inputs_.push_back(checker_.RandomInput(id));

    gpu_->Wait(nullptr);
  }

  std::unique_ptr<Runnable> Build(const std::string& schedule) override {
    return std::make_unique<GpuRunnable>(*this, setting_.front_end(program_, setting_.target, schedule));
  }

  void PrepareDeepChecks() override { checker_.Prepare(SampleKind::kNonFinite); }
  bool RunsApartFromHost() const override { return setting_.target.kind == DeviceKind::kCuda; }

  // A copy that moves as many bytes as the kernel must, timed alike.
  Peaks MeasurePeaks() override {
    const auto bytes = static_cast<int64_t>(NeededWork(program_).bytes / 2);
    if (!RunsApartFromHost() || bytes == 0) return {};
    const DeviceMemory from = gpu_->Allocate(bytes);
    const DeviceMemory to = gpu_->Allocate(bytes);
    const std::function<double()> sample =
        stopwatch_.Sampler([&](Stream stream) { gpu_->Copy(to.get(), from.get(), bytes, stream); });
    double best_ns = INFINITY;
    for (int i = 0; i < kProbeSamples; ++i) best_ns = std::min(best_ns, sample());
    return {.bytes_per_ns = 2 * static_cast<double>(bytes) / best_ns};
  }

 private:
  class GpuRunnable : public Runnable {
   public:
    GpuRunnable(GpuDevice& device, const KernelObject& object)
        : device_(device), kernel_(device.gpu_, LoadCode(device.program_, object)), hash_(object.Hash()) {}

    std::string ObjectHash() const override { return hash_; }

    std::optional<std::string> Check(bool deeply, const std::function<void()>& starting) override {
      return FaultOrRefusal(
          [&] { return device_.checker_.CheckAll(device_.tensors_.RunnerFor(kernel_), deeply, starting); });
    }

    std::optional<std::string> CheckAgain(bool /*deeply*/, const std::function<void()>& starting) override {
      starting();
      return FaultOrRefusal(
          [&] { return device_.checker_.Check(device_.tensors_.RunnerFor(kernel_), SampleKind::kRandom); });
    }

    double SampleNs() override {
      if (!sample_) {
        constants_ = device_.gpu_->Allocate(kernel_.memory().constant_bytes);
        kernel_.UploadConstants(device_.const_inputs_.data(), constants_.get());
        workspace_ = device_.Workspace(kernel_.memory().workspace_bytes);
        sample_ = device_.stopwatch_.Sampler([this](Stream stream) {
          kernel_.RunAligned(device_.arguments_.data(), constants_.get(), workspace_->get(), stream);
        });
      }
      return sample_();
    }

   private:
    GpuDevice& device_;
    GpuKernel kernel_;
    std::string hash_;
    DeviceMemory constants_;
    std::shared_ptr<DeviceMemory> workspace_;
    std::function<double()> sample_;
  };

  // Shared by candidates. A recorded graph holds its address, so one that is outgrown lives on with them.
  std::shared_ptr<DeviceMemory> Workspace(int64_t bytes) {
    if (!workspace_ || bytes > workspace_bytes_)
      workspace_ = std::make_shared<DeviceMemory>(gpu_->Allocate(workspace_bytes_ = bytes));
    return workspace_;
  }

  DeviceSetting setting_;
  const Program& program_;
  std::shared_ptr<Gpu> gpu_;
  Checker checker_;
  GpuTensors tensors_;
  std::vector<DeviceMemory> buffers_;  // timing has its own
  std::vector<void*> arguments_;
  std::vector<const void*> const_inputs_;
  std::shared_ptr<DeviceMemory> workspace_;
  int64_t workspace_bytes_ = 0;
  GpuStopwatch stopwatch_{*gpu_, setting_.target};
};

}  // namespace

std::shared_ptr<Gpu> OpenSoundGpu(const Target& target) {
  std::shared_ptr<Gpu> gpu = OpenGpu(target);
  RunKnownGoodKernel(gpu, target);
  return gpu;
}

std::unique_ptr<Device> OpenGpuDevice(DeviceSetting setting) {
  std::shared_ptr<Gpu> gpu = OpenSoundGpu(setting.target);
  return std::make_unique<GpuDevice>(std::move(setting), std::move(gpu));
}

}  // namespace hone
