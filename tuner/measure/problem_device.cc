// Checks and times a user's own source.
#include <algorithm>
#include <cstring>
#include <random>

#include "codegen/source/translation.h"
#include "jit/imports.h"
#include "runtime/fill.h"
#include "runtime/workload_compiler.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/schedule_space.h"
#include "tuner/measure/answer.h"
#include "tuner/measure/devices.h"
#include "tuner/measure/rig.h"
#include "tuner/measure/separate_process.h"
#include "tuner/measure/separate_runnable.h"
#include "tuner/measure/worker.h"

namespace hone {
namespace {

using End = GuardedBuffer::End;

// NaN in every float type; and for where that is expected, a number.
constexpr char kPoison = -1;
constexpr char kOtherPoison = 0x3C;

// After it is timed a finalist is checked this often, or for this long, since what has gone bad may be one of
// a ring of buffers, and show only now and then.
constexpr int kMostLaterChecks = 64;
constexpr double kLaterCheckSeconds = 0.005;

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
  ProblemDevice(Workload workload, const Target& target, const OpenRequest& request)
      : workload_(std::move(workload)),
        problem_(*workload_.problem),
        program_(workload_.program),
        target_(target),
        libraries_(request.libraries),
        worker_(request.worker) {
    RequireToolchain(problem_, target);
    if (target.IsGpu()) gpu_ = OpenSoundGpu(target);
    RequireLibraries();
    std::mt19937_64 random(request.seed);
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
    rig_->LayOutInputs();
  }

  std::unique_ptr<Runnable> Build(const std::string& schedule) override {
    const KernelObject object = Compile(schedule);
    const auto load = [this, object] { return std::make_unique<ProblemRunnable>(*this, object); };
    if (!RunsSeparately(object)) return load();
    return MakeSeparateRunnable({object.Hash(), load, [this] { rig_->FreeResults(); }},
                                worker_->board.separate_process);
  }

  bool CandidatesKeepState() const override { return true; }
  bool RunsApartFromHost() const override { return target_.kind == DeviceKind::kCuda; }

 private:
  class ProblemRunnable : public Runnable {
   public:
    ProblemRunnable(ProblemDevice& device, const KernelObject& object)
        : device_(device), kernel_(device.Load(object)), hash_(object.Hash()) {}

    std::string ObjectHash() const override { return hash_; }

    std::optional<std::string> Check(bool deeply, const std::function<void()>& starting) override {
      // Only a CPU's buffers have an end to lie against.
      const int runs = (device_.gpu_ ? 1 : 2) + (deeply ? 1 : 0);
      for (int run = 0; run < runs; ++run) {
        const bool again = deeply && run == runs - 1;
        starting();
        if (const auto fault = RunAndCompare(run == 0 ? End::kHigh : End::kLow, again && device_.overwrites_))
          return *fault + (run > 0 ? " (when it was run again)" : "");
      }
      return std::nullopt;
    }

    std::optional<std::string> CheckAgain(bool deeply, const std::function<void()>& starting) override {
      const double end = Now() + kLaterCheckSeconds;
      std::optional<std::string> fault;
      for (int run = 0; !fault && (run == 0 || (deeply && run < kMostLaterChecks && Now() < end)); ++run) {
        starting();
        fault = RunAndCompare(End::kLow, /*again=*/false);
      }
      return fault;
    }

    double SampleNs() override {
      if (!sample_) sample_ = device_.rig_->Sampler(kernel_, device_.restored_);
      return sample_();
    }

   private:
    std::optional<std::string> RunAndCompare(End end, bool again) {
      return FaultOrRefusal([&] {
        std::optional<std::string> fault = device_.rig_->Run(kernel_, end, again);
        for (const auto& [id, answer] : device_.answers_) {
          if (!fault) fault = answer.FindMismatch(device_.rig_->Result(id));
        }
        return fault;
      });
    }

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

  // A GPU's context does not survive a fork, and its kernels leave nothing in the process.
  bool CanSeparate() const { return worker_ != nullptr && !gpu_; }

  // Code that only computes is spared the cost of a process.
  bool RunsSeparately(const KernelObject& object) const {
    return CanSeparate() && !(libraries_.empty() && object.libraries.empty() &&
                              std::ranges::all_of(jit::ImportsOf(object.code), jit::OnlyComputes));
  }

  std::string Perform(bool separately, const std::function<std::string()>& action) const {
    if (!separately) return action();
    const auto serve = [&](const std::string& /*request*/, const SeparateProcess::Notify& /*notify*/) {
      return action();
    };
    return SeparateProcess(serve, worker_->board.separate_process).Call("");
  }

  void LinkLibraries() const {
    for (const std::string& library : libraries_) KernelCompiler::Shared().session().Link(library);
  }

  // Loading one may start threads, so it is left to the processes that call it.
  void RequireLibraries() const {
    Perform(CanSeparate() && !libraries_.empty(), [&] {
      LinkLibraries();
      return std::string();
    });
  }

  Executable Load(const KernelObject& object) const {
    LinkLibraries();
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
      if (written(at, bytes)) {
        std::memset(data_[id].data() + at, may_be_nan ? kOtherPoison : kPoison, bytes);
      } else {
        all = false;
      }
    }
    return all;
  }

  // What one run of the default configuration on `data` leaves in the results, one after another.
  std::string RunDefault(const std::vector<const char*>& data) {
    const KernelObject object = Compile(DefaultSchedule(workload_, target_));
    return Perform(RunsSeparately(object), [&] {
      const Executable kernel = Load(object);
      const std::unique_ptr<Rig> rig = MakeRig(program_, data, target_, gpu_.get());
      if (const std::optional<std::string> fault = rig->Run(kernel, End::kHigh, /*again=*/false))
        throw Error(*fault);
      std::string results;
      for (int id = 0; id < Count(data_); ++id) {
        if (problem_.arguments[id].expectation) results.append(rig->Result(id), data_[id].size());
      }
      return results;
    });
  }

  // The same, unless an earlier turn or worker has it. A data file may have changed since.
  std::string DefaultResults(const std::vector<const char*>& data) {
    if (worker_ == nullptr) return RunDefault(data);
    std::string identity = workload_.id;
    for (int id = 0; id < Count(data_); ++id)
      identity +=
          fmt::format(" {}", std::hash<std::string_view>()(std::string_view(data[id], data_[id].size())));
    if (std::optional<std::vector<std::string>> found = worker_->references.Find(identity))
      return std::move(found->front());
    const double start = Now();
    std::string results = RunDefault(data);
    worker_->references.Keep(identity, {results}, Now() - start);
    return results;
  }

  const char* ResultIn(const std::string& results, int tensor) const {
    int64_t offset = 0;
    for (int id = 0; id < tensor; ++id) offset += problem_.arguments[id].expectation ? data_[id].size() : 0;
    return results.data() + offset;
  }

  void AskDefault(const std::vector<int>& outputs, std::mt19937_64& random) try {
    {
      const std::string results = DefaultResults(Pointers());
      for (const int id : outputs) AddAnswer(id, CopyOf(ResultIn(results, id), data_[id].size()));
    }
    while (LearnFromNudge(random)) {
    }
    FindWrittenElements(outputs);
  } catch (const DeviceFault&) {
    throw;
  } catch (const std::exception& error) {
    Fail("the default configuration, which is the reference, fails: {}", error.what());
  }

  bool LearnFromNudge(std::mt19937_64& random) {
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
    const std::string results = DefaultResults(data);
    for (auto& [id, answer] : answers_) {
      if (answer.NudgesWanted() > 0) answer.Observe(ResultIn(results, id));
    }
    return true;
  }

  // Files call an output write-only even if the kernel skips its border, or adds to it. The elements that
  // come out the same from poison are those that it overwrites.
  void FindWrittenElements(std::vector<int> outputs) {
    std::erase_if(outputs, [&](int id) { return program_.tensors[id].role != Role::kOutput; });
    if (outputs.empty()) return;
    std::vector<const char*> data = Pointers();
    std::vector<std::vector<char>> poisoned;
    for (const int id : outputs) data[id] = poisoned.emplace_back(data_[id].size(), kPoison).data();
    const std::string results = DefaultResults(data);
    for (const int id : outputs) {
      const char* result = ResultIn(results, id);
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
  const std::vector<std::string> libraries_;
  WorkerFacilities* const worker_;  // may be null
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

std::unique_ptr<Device> OpenProblemDevice(Workload workload, const Target& target,
                                          const OpenRequest& request) {
  return std::make_unique<ProblemDevice>(std::move(workload), target, request);
}

}  // namespace hone
