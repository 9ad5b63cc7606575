#include "tuner/measure/rig.h"

#include <cstring>
#include <map>

#include "tuner/measure/gpu_stopwatch.h"
#include "tuner/measure/guarded_device_buffer.h"
#include "tuner/measure/stopwatch.h"

namespace hone {
namespace {

using End = GuardedBuffer::End;

class CpuRig : public Rig {
 public:
  CpuRig(const Program& program, std::vector<const char*> data, CacheMode cache)
      : program_(program), data_(std::move(data)), cache_(cache) {}

  std::optional<std::string> Run(const Executable& kernel, End end, bool again) override {
    std::vector<void*> arguments;
    for (const int id : program_.Arguments())
      arguments.push_back(program_.tensors[id].IsResult() ? GuardedResult(id, end, again)
                                                          : GuardedInput(id, end));
    kernel.Run(arguments.data());
    return std::nullopt;
  }

  const char* Result(int tensor) override { return latest_.at(tensor); }

  void LayOutInputs() override {
    for (const int id : program_.Arguments()) {
      if (program_.tensors[id].IsResult()) continue;
      for (const End end : {End::kLow, End::kHigh}) GuardedInput(id, end);
      Timed(id);
    }
  }

  void FreeResults() override {
    // Smaller ones cost more to lay out again than a batch of them costs to hold.
    constexpr int64_t kLeastFreedBytes = 2 << 20;
    for (const int id : program_.Arguments()) {
      const Tensor& tensor = program_.tensors[id];
      if (!tensor.IsResult() || tensor.SizeBytes() < kLeastFreedBytes) continue;
      guarded_results_.erase(id);
      latest_.erase(id);
      timed_.erase(id);
    }
  }

  std::function<double()> Sampler(const Executable& kernel, const std::vector<int>& restored) override {
    const Stopwatch::Repeat repeat = [this, &kernel](int64_t times) {
      for (int64_t i = 0; i < times; ++i) kernel.Run(timed_arguments_.data());
    };
    const Stopwatch::Action prepare = [this, &restored] {
      for (const int id : restored) Restore(id);
      if (cache_ == CacheMode::kWarm) return;
      for (const auto& [id, buffer] : timed_)
        FlushFromCaches({buffer.data(), static_cast<size_t>(buffer.size())});
    };
    return [this, &restored, repeat, prepare, stopwatch = Stopwatch()]() mutable {
      timed_arguments_.clear();
      for (const int id : program_.Arguments()) timed_arguments_.push_back(Timed(id));
      if (cache_ == CacheMode::kCold) return Stopwatch::ColdNs(repeat, prepare);
      return restored.empty() ? stopwatch.WarmNs(repeat) : Stopwatch::RestoredNs(repeat, prepare);
    };
  }

 private:
  // It is laid out once for each end, and then cannot be written.
  char* GuardedInput(int id, End end) {
    const int64_t bytes = program_.tensors[id].SizeBytes();
    const auto [entry, fresh] = guarded_inputs_.try_emplace({id, end}, bytes);
    char* elements = entry->second.Against(end, bytes);
    if (fresh) {
      std::memcpy(elements, data_[id], bytes);
      entry->second.Freeze();
    }
    return elements;
  }

  char* GuardedResult(int id, End end, bool again) {
    const Tensor& tensor = program_.tensors[id];
    const int64_t bytes = tensor.SizeBytes();
    latest_[id] = guarded_results_.try_emplace(id, bytes).first->second.Against(end, bytes);
    if (tensor.IsGiven() || !again) std::memcpy(latest_[id], data_[id], bytes);
    return latest_[id];
  }

  char* Timed(int id) {
    const auto [entry, fresh] =
        timed_.try_emplace(id, program_.tensors[id].SizeBytes(), AlignedBuffer::Pages::kHuge);
    if (fresh) Restore(id);
    return entry->second.data();
  }

  void Restore(int id) { std::memcpy(timed_.at(id).data(), data_[id], timed_.at(id).size()); }

  const Program& program_;
  std::vector<const char*> data_;
  CacheMode cache_;
  std::map<std::pair<int, End>, GuardedBuffer> guarded_inputs_;
  std::map<int, GuardedBuffer> guarded_results_;
  std::map<int, char*> latest_;
  std::map<int, AlignedBuffer> timed_;
  std::vector<void*> timed_arguments_;
};

class GpuRig : public Rig {
 public:
  GpuRig(const Program& program, const std::vector<const char*>& data, const Target& target, Gpu& gpu)
      : program_(program), gpu_(gpu), stopwatch_(gpu, target) {
    for (const int id : program.Arguments()) {
      const Tensor& tensor = program.tensors[id];
      arguments_.push_back(const_cast<char*>(data[id]));
      if (tensor.IsScalar()) continue;
      Buffer& buffer = buffers_[id] = {gpu.Allocate(tensor.SizeBytes())};
      gpu.Copy(buffer.original.get(), data[id], tensor.SizeBytes(), nullptr);
      buffer.used.Poison(gpu, tensor.SizeBytes(), kPoison);
      arguments_.back() = buffer.used.data();
    }
    Reset(/*again=*/false);
  }

  // A write to an input is not seen here, so inputs too are laid out anew.
  std::optional<std::string> Run(const Executable& kernel, End /*end*/, bool again) override {
    Reset(again);
    kernel.Run(arguments_.data());
    for (const auto& [id, buffer] : buffers_) {
      if (!buffer.used.GuardsHold(gpu_, kPoison))
        return fmt::format("it wrote outside '{}'", program_.tensors[id].name);
    }
    return std::nullopt;
  }

  const char* Result(int tensor) override {
    result_.resize(program_.tensors[tensor].SizeBytes());
    gpu_.Copy(result_.data(), buffers_.at(tensor).used.data(), std::ssize(result_), nullptr);
    gpu_.Wait(nullptr);
    return result_.data();
  }

  std::function<double()> Sampler(const Executable& kernel, const std::vector<int>& restored) override {
    Reset(/*again=*/false);
    const Gpu::Enqueue restore = [this, &restored](Stream stream) {
      for (const int id : restored) Restore(id, stream);
    };
    return stopwatch_.Sampler(
        [this, &kernel](Stream stream) { kernel.Run(arguments_.data(), nullptr, stream); },
        restored.empty() ? Gpu::Enqueue() : restore);
  }

 private:
  static constexpr uint8_t kPoison = 0xFF;

  struct Buffer {
    DeviceMemory original;
    GuardedDeviceBuffer used;
  };

  void Restore(int id, Stream stream) {
    gpu_.Copy(buffers_.at(id).used.data(), buffers_.at(id).original.get(), program_.tensors[id].SizeBytes(),
              stream);
  }

  void Reset(bool again) {
    for (auto& [id, buffer] : buffers_) {
      if (again && !program_.tensors[id].IsGiven()) continue;
      buffer.used.Poison(gpu_, program_.tensors[id].SizeBytes(), kPoison);
      Restore(id, nullptr);
    }
    gpu_.Wait(nullptr);
  }

  const Program& program_;
  Gpu& gpu_;
  GpuStopwatch stopwatch_;
  std::map<int, Buffer> buffers_;
  std::vector<void*> arguments_;
  std::vector<char> result_;
};

}  // namespace

std::unique_ptr<Rig> MakeRig(const Program& program, std::vector<const char*> data, const Target& target,
                             Gpu* gpu) {
  if (gpu != nullptr) return std::make_unique<GpuRig>(program, data, target, *gpu);
  return std::make_unique<CpuRig>(program, std::move(data), target.cache);
}

}  // namespace hone
