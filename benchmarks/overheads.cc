// What hone adds around a kernel: compiling it, calling it, and starting its threads.
//
// hone_overheads [DB] [Google Benchmark's flags]
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include "benchmarks/interleave.h"
#include "benchmarks/tensors.h"
#include "hone/hone.hpp"
#include "runtime/core/parallel_for.h"
#include "runtime/hardware.h"
#include "runtime/kernel_compiler.h"
#include "search_spaces/schedule_space.h"
#include "search_spaces/workload.h"

namespace hone {
namespace {

constexpr int kRounds = 15;

void Compile(benchmark::State& state, const Library& library, const char* workload) {
  library.Compile(workload);
  while (state.KeepRunning()) library.Compile(workload);
}

// hone_run beside a direct call of the same code.
void Call(benchmark::State& state, const char* text) {
  const Workload workload = ParseWorkload(text);
  const Target target = HostTarget("cpu,threads=1");
  const Tensors tensors(workload.program);
  const std::vector<void*> arguments = tensors.Pointers<void*>(workload.program.Arguments());
  const CompiledKernel kernel = Library().Compile(text, ToString(target));
  KernelCompiler& compiler = KernelCompiler::Shared();
  const LoadedKernel direct =
      compiler.Load(compiler.Compile(workload.program, target, DefaultSchedule(workload.program, target)));
  const AlignedBuffer workspace(direct.memory.workspace_bytes);
  Interleave(state,
             {{"hone_run", [&] { hone_run(kernel.get(), arguments.data(), nullptr); }},
              {"direct", [&] { direct.entry(arguments.data(), nullptr, workspace.data()); }}},
             /*settle=*/false);
  state.counters["added_ns"] = state.counters["hone_run_us"] * 1e3 * (1 - state.counters["vs_direct"]);
  state.counters["workspace_bytes"] = static_cast<double>(direct.memory.workspace_bytes);
}

// The same random schedules, compiled and linked on every CPU and on one.
void CompileInParallel(benchmark::State& state) {
  constexpr int kSchedules = 24;
  const Workload workload = ParseWorkload("matmul M=128 N=128 K=128");
  const Target target = HostTarget("cpu");
  const auto space = MakeSpace(workload.program, target);
  std::mt19937_64 random(kSchedules);
  std::vector<Schedule> schedules(kSchedules);
  for (Schedule& schedule : schedules) space->Build(ChooseAtRandom(random), schedule);
  const auto on = [&](int threads) {
    return [&, threads] {
      KernelCompiler& compiler = KernelCompiler::Shared();
      tbb::task_arena(threads).execute([&] {
        tbb::parallel_for(0, kSchedules, [&](int i) {
          compiler.Load(compiler.Compile(workload.program, target, schedules[i]));
        });
      });
    };
  };
  Interleave(state, {{"all_cpus", on(target.threads)}, {"one_cpu", on(1)}}, /*settle=*/false);
}

// An empty task on each CPU.
void Launch(benchmark::State& state) {
  const int threads = HostHardware().usable_cpus;
  Task* task = [](void* /*closure*/, int64_t index) { benchmark::DoNotOptimize(index); };
  const auto with_tbb = [&] {
    tbb::parallel_for(0, threads, [&](int i) { task(nullptr, i); }, tbb::static_partitioner());
  };
  Interleave(state, {{"hone", [&] { ParallelFor(task, nullptr, threads); }}, {"tbb", with_tbb}},
             /*settle=*/true);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  const hone::Library library = argc > 1 ? hone::Library(argv[1]) : hone::Library();
  for (const char* workload :
       {"matmul M=128 N=128 K=128", "matmul M=512 N=512 K=512", "matmul M=1000 N=999 K=1001"}) {
    benchmark::RegisterBenchmark(
        fmt::format("hone_compile/{}", workload).c_str(),
        [&, workload](benchmark::State& state) { hone::Compile(state, library, workload); })
        ->Unit(benchmark::kMillisecond);
  }
  for (const char* workload : {"matmul M=2 N=16 K=2", "softmax M=2 N=16"}) {
    benchmark::RegisterBenchmark(fmt::format("hone_run/{}", workload).c_str(), hone::Call, workload)
        ->Iterations(hone::kRounds)
        ->UseManualTime();
  }
  benchmark::RegisterBenchmark("compile_in_parallel", hone::CompileInParallel)
      ->Iterations(5)
      ->UseManualTime();
  benchmark::RegisterBenchmark("launch", hone::Launch)->Iterations(hone::kRounds)->UseManualTime();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "hone_overheads: %s\n", error.what());
  return 2;
}
