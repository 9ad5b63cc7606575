// A Google Benchmark program for trying `hone compare --run`. With MORE_WORK=5 one benchmark does 5% more
// work.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <vector>

namespace {

void Walk(benchmark::State& state, const char* more_percent) {
  const int64_t steps = 100 * (100 + (more_percent != nullptr ? std::strtol(more_percent, nullptr, 10) : 0));
  std::vector<uint32_t> table(state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    uint32_t key = 1;
    for (int64_t i = 0; i < steps; ++i)
      table[(key = key * 1664525 + 1013904223) >> 12 & (table.size() - 1)] += key;
    benchmark::DoNotOptimize(table.data());
    benchmark::ClobberMemory();
  }
}

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe, bugprone-throwing-static-initialization)
BENCHMARK_CAPTURE(Walk, steady, nullptr)->Arg(1 << 8)->Arg(1 << 16);
BENCHMARK_CAPTURE(Walk, planted, std::getenv("MORE_WORK"))->Arg(1 << 12);
// NOLINTEND(concurrency-mt-unsafe, bugprone-throwing-static-initialization)
BENCHMARK_MAIN();
