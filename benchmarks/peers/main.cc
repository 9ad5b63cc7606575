// hone_peers DB TARGET SUITE [Google Benchmark's flags]
//
// Runs each workload through hone_run and through the peers, interleaved, after checking every output.
#include <fmt/format.h>

#include "benchmarks/interleave.h"
#include "benchmarks/peers/peer.h"
#include "hone/hone.hpp"
#include "runtime/hardware.h"
#include "search_spaces/suite.h"

namespace hone {
namespace {

constexpr int kRounds = 21;

void Compare(benchmark::State& state, const Library& library, const Workload& workload,
             const std::string& target) {
  const Program& program = workload.program;
  const Tensors tensors(program);
  const int threads = HostTarget(target).threads;
  const CompiledKernel kernel = library.Compile(
      workload.spec.text, target, tensors.Pointers<const void*>(program.WithRole(Role::kConstant)));
  const std::vector<void*> arguments = tensors.Pointers<void*>(program.Arguments());
  std::vector<Contestant> contestants = {{"hone", [&] { kernel.Run(arguments.data()); }},
                                         {"onednn", OneDnn(workload, tensors, threads)},
                                         {"openblas", OpenBlas(workload, tensors, threads)},
                                         {"libxsmm", Xsmm(workload, tensors, threads)}};
  std::erase_if(contestants, [](const Contestant& contestant) { return !contestant.run; });
  for (const Contestant& contestant : contestants) {
    if (const auto mismatch = tensors.Check(contestant.run))
      return state.SkipWithError((contestant.name + ": " + *mismatch).c_str());
  }
  Interleave(state, contestants, /*settle=*/threads > 1);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (argc != 4) hone::Fail("usage: hone_peers DB TARGET SUITE; with DB '-', default schedules are used");
  const hone::Library library = std::string_view(argv[1]) == "-" ? hone::Library() : hone::Library(argv[1]);
  const hone::Suite suite = hone::ReadSuites({argv[3]});
  for (const hone::SuiteEntry& entry : suite) {
    const auto compare = [&](benchmark::State& state) {
      hone::Compare(state, library, entry.workload, argv[2]);
    };
    benchmark::RegisterBenchmark(entry.workload.spec.text.c_str(), compare)
        ->Iterations(hone::kRounds)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "hone_peers: %s\n", error.what());
  return 2;
}
