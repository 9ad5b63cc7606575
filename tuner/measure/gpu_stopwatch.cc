#include "tuner/measure/gpu_stopwatch.h"

#include <algorithm>

namespace hone {
namespace {

// Events resolve about 0.5 us, and starting a graph takes a few, so a sample is a graph of many runs.
constexpr double kSampleNs = 500e3;
constexpr double kMostRunsInASample = 256;

}  // namespace

GpuStopwatch::GpuStopwatch(Gpu& gpu, const Target& target)
    : gpu_(gpu),
      emulated_(target.kind == DeviceKind::kEmulator),
      flush_bytes_(2 * target.hardware.gpu.l2_bytes) {
  if (target.cache == CacheMode::kCold) flush_ = gpu.Allocate(flush_bytes_);
}

// What precedes a sample also keeps the device busy while the host enqueues the sample.
std::function<double()> GpuStopwatch::Sampler(const Gpu::Enqueue& run, const Gpu::Enqueue& restore) {
  if (flush_ || restore || emulated_) {
    return gpu_.RecordNs(run, [this, restore](Stream stream) {
      if (restore) restore(stream);
      if (flush_) gpu_.Fill(flush_.get(), 0, flush_bytes_, stream);
    });
  }
  const auto repeated = [&](int runs) {
    const auto all = [run, runs](Stream stream) {
      for (int i = 0; i < runs; ++i) run(stream);
    };
    return [sample = gpu_.RecordNs(all, run), runs] { return sample() / runs; };
  };
  std::function<double()> sample = repeated(1);
  for (int runs = 1, round = 0; round < 2; ++round) {
    const int wanted = static_cast<int>(std::clamp(kSampleNs / sample(), 1.0, kMostRunsInASample));
    if (wanted < 2 * runs) break;
    sample = repeated(runs = wanted);
  }
  return sample;
}

}  // namespace hone
