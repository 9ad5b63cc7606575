// Checks and times a user's own source.
#include <algorithm>
#include <cstring>
#include <random>

#include "codegen/source/translation.h"
#include "runtime/fill.h"
#include "runtime/workload_compiler.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/schedule_space.h"
#include "tuner/measure/answer.h"
#include "tuner/measure/devices.h"
#include "tuner/measure/rig.h"

namespace hone {
namespace {

using End = GuardedBuffer::End;

// NaN in every float type; and for where that is expected, a number.
constexpr char kPoison = -1;
constexpr char kOtherPoison = 0x3C;

AlignedBuffer CopyOf(const char* bytes, int64_t size) {
  AlignedBuffer copy(size);
  std::copy_n(bytes, size, copy.data());
  return copy;
}

AlignedBuffer Nudged(const Tensor& tensor, const char* elements, std::mt19937_64& random) {
  constexpr int64_t kBlock = 64;
  AlignedBuffer nudged(tensor.SizeBytes());
  std::array<double, kBlock> block{};
  for (int64_t first = 0; first < tensor.Elements(); first += kBlock) {
    const std::span<double> values = std::span(block).first(std::min(kBlock, tensor.Elements() - first));
    Decode(tensor.type, elements + first * Bytes(tensor.type), values);
    // Only ever smaller, so that each stays in its range.
    for (uint64_t bits = random(); double& value : values)
      value *= 1 - kNudge * static_cast<double>(2 * (std::exchange(bits, bits >> 1) & 1));
    Encode(tensor.type, values, nudged.data() + first * Bytes(tensor.type));
  }
  return nudged;
}

class ProblemDevice : public Device {
 public:
  ProblemDevice(Workload workload, const Target& target, uint64_t seed)
      : workload_(std::move(workload)),
        problem_(*workload_.problem),
        program_(workload_.program),
        target_(target) {
    RequireToolchain(problem_, target);
    if (target.IsGpu()) gpu_ = OpenSoundGpu(target);
    std::mt19937_64 random(seed);
    for (const ProblemArgument& argument : problem_.arguments)
      data_.push_back(MakeFilled(argument.tensor, argument.fill, random()));
    std::vector<int> unknown;
    for (int id = 0; id < Count(data_); ++id) {
      const auto& [tensor, passed, fill, expectation] = problem_.arguments[id];
      if (tensor.role == Role::kUpdated) restored_.push_back(id);
      if (expectation && expectation->reference)
        AddAnswer(id, MakeFilled(tensor, *expectation->reference, random()));
      if (expectation && !expectation->reference) unknown.push_back(id);
    }
    for (const auto& [id, answer] : answers_)
      PoisonWhere(id, [&](int64_t at, int bytes) {
        return std::memcmp(data_[id].data() + at, answer.expected() + at, bytes) != 0;
      });
    if (!unknown.empty()) AskDefault(unknown, random);
    if (std::ranges::none_of(answers_, [&](const auto& entry) {
          return entry.second.FindMismatch(data_[entry.first].data()).has_value();
        })) {
      Fail("candidates cannot be checked, since a kernel that does nothing would pass: {}",
           answers_.empty() ? "no argument is WriteOnly or ReadWrite"
                            : "the reference leaves every output as it was");
    }
    rig_ = MakeRig(program_, Pointers(), target_, gpu_.get());
  }

  std::unique_ptr<Runnable> Build(const std::string& schedule) override {
    return std::make_unique<ProblemRunnable>(*this, Compile(schedule));
  }

  bool RunsApartFromHost() const override { return target_.kind == DeviceKind::kCuda; }

 private:
  class ProblemRunnable : public Runnable {
   public:
    ProblemRunnable(ProblemDevice& device, const KernelObject& object)
        : device_(device), kernel_(device.Load(object)), hash_(object.Hash()) {}

    std::string ObjectHash() const override { return hash_; }

    std::optional<std::string> Check(bool deeply, const std::function<void()>& starting) override try {
      Rig& rig = *device_.rig_;
      // Only a CPU's buffers have an end to lie against.
      const int runs = (device_.gpu_ ? 1 : 2) + (deeply ? 1 : 0);
      for (int run = 0; run < runs; ++run) {
        const bool again = deeply && run == runs - 1;
        starting();
        std::optional<std::string> fault =
            rig.Run(kernel_, run == 0 ? End::kHigh : End::kLow, again && device_.overwrites_);
        for (const auto& [id, answer] : device_.answers_) {
          if (!fault) fault = answer.FindMismatch(rig.Result(id));
        }
        if (fault) return *fault + (run > 0 ? " (when it was run again)" : "");
      }
      return std::nullopt;
    } catch (const DeviceFault&) {
      throw;
    } catch (const Error& error) {
      return error.what();  // a launch that the device refuses
    }

    double SampleNs() override {
      if (!sample_) sample_ = device_.rig_->Sampler(kernel_, device_.restored_);
      return sample_();
    }

   private:
    ProblemDevice& device_;
    Executable kernel_;
    std::string hash_;
    std::function<double()> sample_;
  };

  // The default, each batch's anchor and the finalists were compiled before.
  KernelObject Compile(const std::string& schedule) {
    constexpr size_t kMostKeptBytes = 4 << 20;
    std::unique_lock lock(mutex_);
    if (const auto found = compiled_.find(schedule); found != compiled_.end()) return found->second;
    lock.unlock();
    KernelObject object = CompileWorkload(workload_, target_, schedule);
    lock.lock();
    if (kept_bytes_ > kMostKeptBytes) {
      compiled_.clear();
      kept_bytes_ = 0;
    }
    kept_bytes_ += object.code.size() + object.ptx.size() + schedule.size() + sizeof object;
    return compiled_[schedule] = std::move(object);
  }

  Executable Load(const KernelObject& object) const {
    std::vector<const void*> constants;
    for (const int id : program_.WithRole(Role::kConstant)) constants.push_back(data_[id].data());
    return {LoadCode(program_, object), gpu_, constants.data()};
  }

  std::vector<const char*> Pointers() const {
    std::vector<const char*> pointers(data_.size());
    std::ranges::transform(data_, pointers.begin(), &AlignedBuffer::data);
    return pointers;
  }

  void AddAnswer(int id, AlignedBuffer expected) {
    answers_.try_emplace(id, program_, program_.tensors[id], *problem_.arguments[id].expectation,
                         std::move(expected));
  }

  // In production a write-only output holds anything. So what the kernel must write starts as something else.
  // Returns whether that is all of it.
  bool PoisonWhere(int id, const std::function<bool(int64_t offset, int bytes)>& written) {
    const Tensor& tensor = program_.tensors[id];
    const int bytes = Bytes(tensor.type);
    bool all = tensor.role == Role::kOutput;
    for (int64_t at = 0; tensor.role == Role::kOutput && at < tensor.SizeBytes(); at += bytes) {
      const bool may_be_nan = (answers_.at(id).expected()[at + bytes - 1] & 0x7C) == 0x7C;
      written(at, bytes)
          ? void(std::memset(data_[id].data() + at, may_be_nan ? kOtherPoison : kPoison, bytes))
          : void(all = false);
    }
    return all;
  }

  std::unique_ptr<Rig> RunOnce(const Executable& kernel, std::vector<const char*> data) const {
    std::unique_ptr<Rig> rig = MakeRig(program_, std::move(data), target_, gpu_.get());
    if (const std::optional<std::string> fault = rig->Run(kernel, End::kHigh, /*again=*/false))
      throw Error(*fault);
    return rig;
  }

  void AskDefault(const std::vector<int>& outputs, std::mt19937_64& random) try {
    const Executable kernel = Load(Compile(DefaultSchedule(workload_, target_)));
    std::unique_ptr<Rig> rig = RunOnce(kernel, Pointers());
    for (const int id : outputs) AddAnswer(id, CopyOf(rig->Result(id), data_[id].size()));
    rig.reset();
    while (LearnFromNudge(kernel, random)) {
    }
    FindWrittenElements(kernel, outputs);
  } catch (const DeviceFault&) {
    throw;
  } catch (const std::exception& error) {
    Fail("the default configuration, which is the reference, fails: {}", error.what());
  }

  bool LearnFromNudge(const Executable& kernel, std::mt19937_64& random) {
    if (std::ranges::none_of(answers_, [](const auto& entry) { return entry.second.NudgesWanted() > 0; }))
      return false;
    std::vector<const char*> data = Pointers();
    std::vector<AlignedBuffer> nudged;
    for (size_t id = 0; id < data.size(); ++id) {
      const auto& [tensor, passed, fill, expectation] = problem_.arguments[id];
      if (IsFloat(tensor.type) && !tensor.IsScalar() &&
          (fill.kind == Fill::Kind::kUniform || fill.kind == Fill::Kind::kNormal))
        data[id] = nudged.emplace_back(Nudged(tensor, data[id], random)).data();
    }
    if (nudged.empty()) return false;
    const std::unique_ptr<Rig> rig = RunOnce(kernel, std::move(data));
    for (auto& [id, answer] : answers_) {
      if (answer.NudgesWanted() > 0) answer.Observe(rig->Result(id));
    }
    return true;
  }

  // Files call an output write-only even if the kernel skips its border, or adds to it. The elements that
  // come out the same from poison are those that it overwrites.
  void FindWrittenElements(const Executable& kernel, std::vector<int> outputs) {
    std::erase_if(outputs, [&](int id) { return program_.tensors[id].role != Role::kOutput; });
    if (outputs.empty()) return;
    std::vector<const char*> data = Pointers();
    std::vector<std::vector<char>> poisoned;
    for (const int id : outputs) data[id] = poisoned.emplace_back(data_[id].size(), kPoison).data();
    const std::unique_ptr<Rig> rig = RunOnce(kernel, std::move(data));
    for (const int id : outputs) {
      const char* result = rig->Result(id);
      if (PoisonWhere(id, [&](int64_t at, int bytes) {
            return std::memcmp(result + at, answers_.at(id).expected() + at, bytes) == 0;
          }))
        continue;
      restored_.push_back(id);
      overwrites_ = false;
    }
  }

  const Workload workload_;
  const Problem& problem_;
  const Program& program_;
  const Target target_;
  std::shared_ptr<Gpu> gpu_;
  std::vector<AlignedBuffer> data_;  // by tensor
  std::map<int, Answer> answers_;
  std::vector<int> restored_;  // the tensors that a run reads and writes
  bool overwrites_ = true;     // whether write-only outputs may hold anything before a run
  std::unique_ptr<Rig> rig_;

  std::mutex mutex_;
  std::map<std::string, KernelObject> compiled_;
  size_t kept_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Device> OpenProblemDevice(Workload workload, const Target& target, uint64_t seed) {
  return std::make_unique<ProblemDevice>(std::move(workload), target, seed);
}

}  // namespace hone
