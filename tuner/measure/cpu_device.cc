#include "tuner/measure/devices.h"

#include <algorithm>
#include <cstring>
#include <thread>

#include "codegen/cpu/probes.h"
#include "runtime/aligned_buffer.h"
#include "runtime/hardware.h"

#include "tuner/measure/checker.h"
#include "tuner/measure/statistics.h"
#include "tuner/measure/stopwatch.h"

namespace hone {
namespace {

constexpr auto kPause = std::chrono::microseconds(200);
constexpr int kPausedSamples = 9;
constexpr double kLongestPausedNs = 1e6;
constexpr int kProbeSamples = 5;

std::span<const char> BytesOf(const AlignedBuffer& buffer) {
  return {buffer.data(), static_cast<size_t>(buffer.size())};
}

AlignedBuffer Zeroed(int64_t bytes) {
  AlignedBuffer buffer(bytes, AlignedBuffer::Pages::kHuge);
  std::memset(buffer.data(), 0, bytes);
  return buffer;
}

class CpuDevice : public Device {
 public:
  explicit CpuDevice(DeviceSetting setting)
      : program_(std::move(setting.program)),
        target_(std::move(setting.target)),
        front_end_(std::move(setting.front_end)),
        checker_(program_, setting.seed, setting.references) {
    checker_.Prepare(SampleKind::kSmallIntegers);
    for (const int id : program_.Arguments()) {
      const Tensor& tensor = program_.tensors[id];
      arguments_.push_back(buffers_.emplace_back(Zeroed(tensor.SizeBytes())).data());
      if (tensor.IsGiven()) std::memcpy(arguments_.back(), checker_.RandomInput(id), tensor.SizeBytes());
    }
    for (const int id : program_.WithRole(Role::kConstant)) const_inputs_.push_back(checker_.RandomInput(id));
  }

  std::unique_ptr<Runnable> Build(const std::string& schedule) override {
    const KernelObject object = front_end_(program_, target_, schedule);
    RequireMemory(2 * static_cast<double>(object.memory.constant_bytes + object.memory.workspace_bytes),
                  "the schedule");
    return std::make_unique<CpuRunnable>(*this, KernelCompiler::Shared().Load(object), object.Hash());
  }

  void PrepareDeepChecks() override { checker_.Prepare(SampleKind::kNonFinite); }

  Peaks MeasurePeaks() override {
    const Needs needs = CountNeeds(program_);
    Peaks peaks;
    for (const LimitProbe& probe : ArithmeticProbes(target_, needs))
      peaks.operations_per_ns = std::max(peaks.operations_per_ns, Rate(probe, CacheMode::kWarm));
    for (const LimitProbe& probe : BandwidthProbes(target_, needs))
      peaks.bytes_per_ns = std::max(peaks.bytes_per_ns, Rate(probe, target_.cache));
    return peaks;
  }

 private:
  class CpuRunnable : public Runnable {
   public:
    CpuRunnable(CpuDevice& device, LoadedKernel kernel, std::string hash)
        : device_(device), kernel_(std::move(kernel)), hash_(std::move(hash)) {}

    std::string ObjectHash() const override { return hash_; }

    std::optional<std::string> Check(bool deeply, const std::function<void()>& starting) override {
      return device_.checker_.CheckAll(device_.checker_.OnCpu(kernel_), deeply, starting);
    }

    std::optional<std::string> CheckAgain(bool /*deeply*/, const std::function<void()>& starting) override {
      starting();
      return device_.checker_.Check(device_.checker_.OnCpu(kernel_), SampleKind::kRandom);
    }

    double SampleNs() override {
      if (kernel_.prepare != nullptr && constants_.data() == nullptr) {
        constants_ = AlignedBuffer(kernel_.memory.constant_bytes);
        kernel_.prepare(device_.const_inputs_.data(), constants_.data(), nullptr);
      }
      AlignedBuffer& workspace = device_.workspace_;
      if (workspace.size() < kernel_.memory.workspace_bytes)
        workspace = Zeroed(kernel_.memory.workspace_bytes);
      std::vector<std::span<const char>> memory = {BytesOf(constants_),
                                                   BytesOf(workspace).first(kernel_.memory.workspace_bytes)};
      for (const AlignedBuffer& buffer : device_.buffers_) memory.push_back(BytesOf(buffer));
      return Sample(stopwatch_, kernel_, device_.arguments_.data(), memory, device_.target_.cache);
    }

    double AfterPauseNs() override {
      if (device_.target_.threads == 1 || device_.target_.cache == CacheMode::kCold ||
          SampleNs() > kLongestPausedNs)
        return 0;
      const auto run = [&](int64_t /*times*/) {
        kernel_.entry(device_.arguments_.data(), constants_.data(), device_.workspace_.data());
      };
      std::vector<double> samples(kPausedSamples);
      for (double& sample : samples)
        sample = Stopwatch::ColdNs(run, [] { std::this_thread::sleep_for(kPause); });
      return Median(std::move(samples));
    }

   private:
    CpuDevice& device_;
    LoadedKernel kernel_;
    std::string hash_;
    AlignedBuffer constants_;
    Stopwatch stopwatch_;
  };

  // `memory` is the constants, the workspace, and whatever else the kernel touches.
  static double Sample(Stopwatch& stopwatch, const LoadedKernel& kernel, void* const* arguments,
                       const std::vector<std::span<const char>>& memory, CacheMode cache) {
    const auto repeat = [&, entry = kernel.entry, constants = memory[0].data(),
                         workspace = const_cast<char*>(memory[1].data())](int64_t times) {
      for (int64_t i = 0; i < times; ++i) entry(arguments, constants, workspace);
    };
    if (cache == CacheMode::kWarm) return stopwatch.WarmNs(repeat);
    return Stopwatch::ColdNs(repeat, [&] { std::ranges::for_each(memory, FlushFromCaches); });
  }

  double Rate(const LimitProbe& probe, CacheMode cache) const {
    KernelCompiler& compiler = KernelCompiler::Shared();
    const LoadedKernel kernel =
        compiler.Load(compiler.Compile(probe.kernel, target_, KernelOptions(target_)));
    const AlignedBuffer workspace = Zeroed(kernel.memory.workspace_bytes);
    Stopwatch stopwatch;
    double best_ns = INFINITY;
    for (int i = 0; i < kProbeSamples; ++i)
      best_ns = std::min(best_ns, Sample(stopwatch, kernel, nullptr, {{}, BytesOf(workspace)}, cache));
    return probe.amount / best_ns;
  }

  Program program_;
  Target target_;
  FrontEnd front_end_;
  Checker checker_;
  std::vector<AlignedBuffer> buffers_;  // timing has its own, aligned as production's are
  std::vector<void*> arguments_;
  std::vector<const void*> const_inputs_;
  AlignedBuffer workspace_;
};

}  // namespace

std::unique_ptr<Device> OpenCpuDevice(DeviceSetting setting) {
  return std::make_unique<CpuDevice>(std::move(setting));
}

}  // namespace hone
