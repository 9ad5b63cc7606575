// Says whether this machine is fit to tune on, and what is missing.
#include <llvm/Support/Program.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "codegen/source/cuda.h"
#include "codegen/source/front_ends.h"
#include "results/extract/extraction.h"
#include "runtime/build_identity.h"
#include "runtime/hardware.h"
#include "search_spaces/schedule_space.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/measure/devices.h"

namespace hone {
namespace {

constexpr double kNoiseSeconds = 0.3;
// Past this, winners that are close cannot be told apart in a short job.
constexpr double kMostQuietSpread = 0.05;

std::string DescribeCpu() {
  const Target target = HostTarget("cpu");
  const Hardware& cpu = target.hardware;
  return fmt::format("{} ({}); {}; L1 {} KiB, L2 {} KiB, L3 {} MiB; {} MiB of memory", cpu.model, cpu.cpu,
                     ToString(target), cpu.l1_bytes >> 10, cpu.l2_bytes >> 10, cpu.l3_bytes >> 20,
                     UsableMemoryBytes() >> 20);
}

// It also shows that a kernel compiles and is right.
std::string MeasureNoise() {
  const Workload workload = ParseWorkload("matmul M=96 N=96 K=96");
  const std::string target = "cpu,threads=1";
  const std::unique_ptr<Device> device = OpenDevice({workload.spec, target});
  const std::unique_ptr<Runnable> kernel = device->Build(DefaultSchedule(workload, HostTarget(target)));
  if (const std::optional<std::string> fault = kernel->Check(/*deeply=*/false, [] {}))
    Fail("a kernel is wrong: {}", *fault);
  std::vector<double> samples;
  for (const double end = Now() + kNoiseSeconds; samples.empty() || Now() < end;)
    samples.push_back(kernel->SampleNs());
  std::ranges::sort(samples);
  const double spread = samples[samples.size() * 9 / 10] / samples[samples.size() / 10] - 1;
  std::string governor;
  std::ifstream("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor") >> governor;
  std::string text =
      fmt::format("the middle 80% of {} samples of one kernel span {:.1f}%", samples.size(), 100 * spread);
  if (!governor.empty()) text += fmt::format("; the frequency governor is '{}'", governor);
  return spread > kMostQuietSpread ? text + "; this is noisy: stop other work, or give longer budgets" : text;
}

std::string CompileSample(Language language, const char* name, const char* text) {
  RunFrontEnd(language, {.files = {{name, text}}});
  return "compiles";
}

std::string FindProgram(const char* name) {
  const llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(name);
  if (!path) Fail("{} is not on the PATH", name);
  return *path;
}

}  // namespace

ExitCode Doctor(const CommonArguments& common) {
  Json checks = Json::array();
  std::vector<std::vector<std::string>> rows = {{"part", "state", "finding"}};
  bool broken = false;
  const auto check = [&](const std::string& part, bool needed, const std::function<std::string()>& examine) {
    std::vector<std::string>& row = rows.emplace_back(std::vector<std::string>{part, "ok", ""});
    try {
      row[2] = examine();
    } catch (const std::exception& error) {
      row = {part, needed ? "failed" : "missing", error.what()};
      broken |= needed;
    }
    checks.push_back({{"part", part}, {"state", row[1]}, {"finding", row[2]}});
  };
  check("build", true, [] { return std::string(CompilerIdentity()); });
  check("cpu", true, DescribeCpu);
  check("timer", true, MeasureNoise);
  check("database", common.database || std::filesystem::exists(DatabasePath(common)), [&] {
    return fmt::format("{} has {} champions", DatabasePath(common),
                       Database(DatabasePath(common), sql::Access::kRead).Entries().size());
  });
  check("gpu", false, [] {
    const GpuHardware gpu = HostTarget("cuda").hardware.gpu;
    return fmt::format("{}, sm_{}, {} multiprocessors", gpu.name, gpu.arch, gpu.multiprocessors);
  });
  check("clang", false,
        [] { return CompileSample(Language::kC, "/sample.c", "#include <stdlib.h>\nint sample;\n"); });
  check("mlir", false,
        [] { return CompileSample(Language::kMlir, "sample.mlir", "func.func @main() { return }"); });
  check("nvrtc", false, [] { return RequireNvrtc(), "loads"; });
  check("onnx", false, [] { return RequireOnnx(), "loads"; });
  check("git", false, [] { return FindProgram("git"); });
  check("slurm", false, [] { return FindProgram("sbatch"); });
  common.json ? PrintJson({{"checks", checks}}) : PrintTable("lll", rows);
  return broken ? kError : kDone;
}

}  // namespace hone
