// Times production's schedules under Google Benchmark.
#include <benchmark/benchmark.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "results/coverage.h"
#include "results/files.h"
#include "runtime/hardware.h"
#include "runtime/selection.h"
#include "search_spaces/work/needed_work.h"
#include "tuner/cli/output.h"
#include "tuner/cli/tracking_commands.h"
#include "tuner/measure/clock.h"
#include "tuner/measure/device_lock.h"
#include "tuner/measure/devices.h"
#include "tuner/regression/verdict.h"

namespace hone {
namespace {

// Leaves "/manual_time" out of the names, so that they are the workloads'.
class PlainNames : public benchmark::BenchmarkReporter {
 public:
  explicit PlainNames(BenchmarkReporter& inner) : inner_(inner) {}

  bool ReportContext(const Context& context) override {
    inner_.SetOutputStream(&GetOutputStream());
    inner_.SetErrorStream(&GetErrorStream());
    return inner_.ReportContext(context);
  }
  void ReportRuns(const std::vector<Run>& runs) override {
    std::vector<Run> plain = runs;
    for (Run& run : plain) run.run_name.time_type.clear();
    inner_.ReportRuns(plain);
  }
  void Finalize() override { inner_.Finalize(); }

 private:
  BenchmarkReporter& inner_;
};

// As Google Benchmark reads it: the last flag, else the environment.
std::string FlagValue(const std::vector<char*>& flags, const std::string& prefix, const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  for (const char* flag : flags) {
    if (std::string_view(flag).starts_with(prefix)) value = flag + prefix.size();
  }
  return value != nullptr ? value : "";
}

// Each iteration is one run of the kernel, timed as the tuner does it.
void Time(benchmark::State& state, const std::function<double()>& sample_ns) {
  for (int64_t runs = 0;;) {
    const double start = Now();
    const double time_ns = sample_ns();
    runs = std::max<int64_t>(static_cast<int64_t>((Now() - start) * 1e9 / time_ns), 1);
    if (!state.KeepRunningBatch(runs)) return;
    state.SetIterationTime(static_cast<double>(runs) * time_ns * 1e-9);
  }
}

// Holds one workload at a time, compiled and checked.
class Stand {
 public:
  Stand(std::vector<Database>& layers, const Target& target) : layers_(layers), target_(target) {}

  // A calibration kernel has its default schedule, whatever is stored.
  void Run(benchmark::State& state, const Workload& workload, bool calibrates) try {
    if (held_ != &workload) Hold(workload, calibrates);
    Time(state, [&] { return runnable_->SampleNs(); });
    if (const std::optional<std::string> fault = runnable_->CheckAgain(/*deeply=*/false, [] {}))
      Fail("a wrong result after it was timed: {}", *fault);
    const Work work = NeededWork(workload.program);
    state.counters["FLOP/s"] = {work.operations, benchmark::Counter::kIsIterationInvariantRate};
    state.counters["bytes_per_second"] = {work.bytes, benchmark::Counter::kIsIterationInvariantRate};
    state.SetLabel(label_);
  } catch (const std::exception& error) {
    failed_ = true;
    state.SkipWithError(error.what());
    fmt::print(stderr, "hone: {}: {}\n", Printable(workload.spec.text), Printable(error.what()));
  }

  bool failed() const { return failed_; }

 private:
  void Hold(const Workload& workload, bool calibrates) {
    held_ = nullptr;
    runnable_.reset();
    device_.reset();
    const Selection selection =
        Select(std::span(layers_).first(calibrates ? 0 : layers_.size()), workload, target_);
    const std::string& schedule = selection.schedule;
    device_ = OpenDevice({workload.spec, ToString(target_)});
    runnable_ = device_->Build(schedule);
    if (const std::optional<std::string> fault = runnable_->Check(/*deeply=*/false, [] {}))
      Fail("a wrong result: {}", *fault);
    label_ = KernelLabel(Name(selection.match), schedule, runnable_->ObjectHash());
    held_ = &workload;
  }

  std::vector<Database>& layers_;
  const Target& target_;
  const Workload* held_ = nullptr;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Runnable> runnable_;
  std::string label_;
  bool failed_ = false;
};

// One is bound by arithmetic, and one by memory.
std::vector<std::pair<std::string_view, Workload>> CalibrationKernels(const Target& target) {
  if (target.kind == DeviceKind::kEmulator) return {};
  const int scale = target.kind == DeviceKind::kCuda ? 8 : 1;
  return {{kArithmeticCalibration, ParseWorkload(fmt::format("linear M={0} N={0} K=128", 192 * scale))},
          {kMemoryCalibration, ParseWorkload(fmt::format("stencil2d H=2048 W={}", 2048 * scale))}};
}

// Google Benchmark empties whatever file it is given and ignores a failed write, so it gets one in memory.
class ResultsInMemory {
 public:
  std::string path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }
  std::string Text() const {
    std::ifstream file(path());
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  FileDescriptor file_{CheckSystem(memfd_create("results", MFD_CLOEXEC), "hold the results")};
};

}  // namespace

ExitCode RunBenchmarks(const CommonArguments& common, std::vector<char*> flags) {
  const Target target = HostTarget(common.target);
  std::vector<Database> layers = OpenLayers(common);
  Suite suite = common.workload.empty() ? Suite() : ReadWorkloads(common);
  if (common.workload.empty() && !layers.empty()) suite = StoredWorkloads(layers[0], KeyOf({}, target));
  if (suite.empty())
    Fail("there is no champion for {} on this machine; name a workload or a suite", ToString(target));

  LinkLibraries(common);
  Stand stand(layers, target);
  const auto add = [&](const std::string& name, const Workload& workload, bool calibrates) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it.
    benchmark::RegisterBenchmark(name.c_str(), [&stand, &workload, calibrates](benchmark::State& state) {
      stand.Run(state, workload, calibrates);
    })->UseManualTime();
  };
  for (const SuiteEntry& entry : suite) add(entry.workload.spec.text, entry.workload, false);
  const auto calibration = CalibrationKernels(target);
  for (const auto& [name, workload] : calibration) add(std::string(name), workload, true);

  const std::string out = FlagValue(flags, "--benchmark_out=", "BENCHMARK_OUT");
  const std::string out_format = FlagValue(flags, "--benchmark_out_format=", "BENCHMARK_OUT_FORMAT");
  CheckOutputIfGiven(out);
  const bool filtered_by_flag = std::ranges::any_of(
      flags, [](std::string_view flag) { return flag.starts_with("--benchmark_filter="); });
  const ResultsInMemory results;
  std::string redirect = "--benchmark_out=" + results.path();
  if (!out.empty()) flags.push_back(redirect.data());
  std::string program = "hone";
  std::string json = "--benchmark_format=json";
  flags.insert(flags.begin(), program.data());
  if (common.json) flags.push_back(json.data());
  auto count = static_cast<int>(flags.size());
  flags.push_back(nullptr);
  benchmark::Initialize(&count, flags.data());
  if (count > 1) Fail("Google Benchmark has no flag {}", flags[1]);
  benchmark::AddCustomContext(
      "cpu_model", fmt::format("{}, {}", HardwareName(HardwareIdentity(target)), ToString(target)));

  const DeviceLock turn(FoldersToLock(target), [] { return true; });
  PlainNames display(*benchmark::CreateDefaultDisplayReporter());
  benchmark::JSONReporter json_file;
  PlainNames file(json_file);
  const bool writes_json = !out.empty() && (out_format.empty() || out_format == "json");
  const size_t matches = benchmark::RunSpecifiedBenchmarks(&display, writes_json ? &file : nullptr);
  // A filter in the environment may be meant for the other programs that a command runs.
  if (matches == 0 && filtered_by_flag) Fail("no benchmark matches the filter");
  if (!out.empty()) WriteFile(out, results.Text());
  return stand.failed() ? kError : kDone;
}

}  // namespace hone
