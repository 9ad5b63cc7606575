// Times contestants in turns within one Google Benchmark, so that a machine's drift hits all alike.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>
#include <vector>

namespace hone {

struct Contestant {
  std::string name;
  std::function<void()> run;
};

// Each iteration is one round. It reports the first contestant's time, each one's median as NAME_us, and
// as vs_NAME the median over rounds of that contestant's time over the first's. `settle` pauses between
// turns, until another runtime's idle threads have stopped spinning.
void Interleave(benchmark::State& state, const std::vector<Contestant>& contestants, bool settle);

}  // namespace hone
