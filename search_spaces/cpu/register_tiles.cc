#include "search_spaces/cpu/register_tiles.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "search_spaces/arithmetic.h"
#include "search_spaces/cpu/dot_roles.h"
#include "search_spaces/legality.h"

namespace hone {
namespace {

// A generic out-of-order core.
constexpr double kIssueWidth = 2;    // arithmetic instructions, or loads, a cycle
constexpr double kLatency = 4;       // of an accumulation
constexpr double kTileOverhead = 3;  // cycles of loop control
constexpr double kStreamCost = 0.3;  // cycles lost, for each vector read, to caches further out
constexpr double kReach = 1.6;       // tiles modelled as this much slower than the best are left out

constexpr int64_t kWayBytes = 4096;
constexpr int64_t kWays = 8;

constexpr int64_t kMaxVectors = 8;
constexpr int64_t kMaxSecondRows = 4;
constexpr int64_t kLongEpilogue = 12;
// A reduction of this many steps is worth several accumulators.
constexpr double kLongChain = 16;

uint64_t Bit(int axis) { return axis < 0 ? 0 : uint64_t{1} << axis; }

// How many points of a reduction's axis one instruction takes.
int64_t StepAlong(const Stage& stage, const RegisterTile& tile, int axis) {
  if (axis == tile.vector_axis) return tile.lanes;
  return axis == Count(stage.axes) - 1 ? tile.group : 1;
}

// How many copies of something that depends on `axes` a tile of `counts` (vectors, rows, rows) holds.
using Counts = std::array<int64_t, 3>;
double Copies(const RegisterTile& tile, const Counts& counts, uint64_t axes) {
  const std::array<int, 3> tiled = {tile.vector_axis, tile.row_axes[0], tile.row_axes[1]};
  int64_t copies = 1;
  for (size_t i = 0; i < tiled.size(); ++i) copies *= (axes & Bit(tiled[i])) != 0 ? counts[i] : 1;
  return static_cast<double>(copies);
}

// In loads, for one vector.
double AccessCost(const Stage& stage, const Access& access, const RegisterTile& tile, const Counts& counts) {
  const bool packed = tile.group > 1 && access.operand == tile.dot_operand;
  if (!access.Scattered(tile.vector_axis) && !packed) return 1;
  if (access.store) return 3.0 * tile.lanes;
  const int64_t stride = access.strides[tile.vector_axis];
  if (stride == Access::kIrregular || access.guarded) return 2.0 * tile.lanes;
  const double reuse = stage.Points() / stage.Points(access.axes);
  if (packed || (access.stageable && (access.constant || reuse >= 4)))
    return access.constant ? 1 : 1 + 16 / reuse;
  if (std::abs(stride) <= 4) return 2.0 * static_cast<double>(std::abs(stride));
  const bool transposes = tile.row_axes[0] >= 0 && access.strides[tile.row_axes[0]] == 1 && counts[1] > 1;
  if (!transposes) return 2.0 * tile.lanes;
  return (2 + std::log2(tile.lanes)) * static_cast<double>(RoundUp(counts[1], tile.lanes)) /
         static_cast<double>(counts[1]);
}

// What reading a vector of an access costs beyond L1, in units of kStreamCost.
double StreamWeight(const Stage& stage, const Access& access, const RegisterTile& tile,
                    const Counts& counts) {
  if (access.operand < 0) return access.Uses(tile.vector_axis) ? 1 : 0.6;
  if (access.Uses(tile.vector_axis)) {
    // Short runs from many rows defeat the prefetchers; so does an unpacked operand that is hardly reused.
    if (access.Uses(tile.row_axes[0])) return 1 + 1 / static_cast<double>(counts[0]);
    return !access.constant && stage.Points() < 32 * stage.Points(access.axes) ? 3 : 1;
  }
  if (!access.Uses(tile.row_axes[0]) || access.strides[tile.row_axes[0]] == Access::kIrregular) return 0.6;
  // Rows that fall in few sets of the L1 cache evict each other.
  const int64_t sets =
      kWayBytes / std::gcd(access.strides[tile.row_axes[0]] * access.element_bytes, kWayBytes);
  return counts[1] > sets * kWays ? 1.8 : (counts[1] > sets * (kWays - 2) ? 0.8 : 0.6);
}

// Cycles for one step of the reduction, or for the epilogue.
double StepCycles(const Stage& stage, const AccessPattern& pattern, const RegisterTile& tile,
                  const Counts& counts, bool in_reduction) {
  double arithmetic = 0;
  for (const Arithmetic& part : pattern.arithmetic) {
    if (part.in_reduction == in_reduction) arithmetic += part.cost * Copies(tile, counts, part.axes);
  }
  double loads = 0;
  double streamed = 0;
  for (const Access& access : pattern.accesses) {
    if ((access.operand >= 0) != in_reduction) continue;
    const double copies = Copies(tile, counts, access.axes);
    loads += copies * AccessCost(stage, access, tile, counts);
    if (access.element_bytes < 4 && tile.group == 1) arithmetic += copies;
    streamed += copies * StreamWeight(stage, access, tile, counts);
  }
  return std::max(arithmetic, loads) / kIssueWidth + streamed * kStreamCost;
}

double TileCycles(const Stage& stage, const AccessPattern& pattern, const RegisterTile& tile,
                  const Counts& counts) {
  double cycles = kTileOverhead + StepCycles(stage, pattern, tile, counts, false);
  if (stage.reductions.empty()) return cycles;
  const int last = Count(stage.axes) - 1;
  const auto share = [&](int axis) {
    return static_cast<double>(CeilDiv(stage.axes[axis].extent, StepAlong(stage, tile, axis))) /
           static_cast<double>(stage.axes[axis].extent);
  };
  double steps = stage.Points(~stage.SpatialMask()) * (last == tile.vector_axis ? 1 : share(last));
  const double results = Copies(tile, counts, stage.SpatialMask()) * Count(stage.reductions);
  if (tile.vector_axis >= stage.spatial) {
    steps *= share(tile.vector_axis);
    // Combining lanes is a long chain, which several rows overlap. Each row is also one more stream.
    cycles += std::max(results, kLatency) * std::log2(tile.lanes);
    steps *= 1 + 0.01 * results;
  }
  // Extra accumulators hide most of the latency of a small tile.
  const double step = StepCycles(stage, pattern, tile, counts, true);
  return cycles + steps * (step + (steps >= kLongChain ? 0 : 0.3) * std::max(0.0, kLatency - step) + 0.02);
}

// Sums over the full tiles and the tails.
double StageCycles(const Stage& stage, const AccessPattern& pattern, const RegisterTile& tile) {
  const bool spatial = tile.vector_axis >= 0 && stage.IsSpatial(tile.vector_axis);
  const auto extent = [&](int axis) { return axis < 0 ? 1 : stage.axes[axis].extent; };
  const Counts totals = {spatial ? CeilDiv(extent(tile.vector_axis), tile.lanes) : 1,
                         extent(tile.row_axes[0]), extent(tile.row_axes[1])};
  const Counts full = {tile.vectors, tile.rows[0], tile.rows[1]};
  double cycles = 0;
  for (int tails = 0; tails < 8; ++tails) {
    Counts counts = full;
    double tiles = 1;
    for (int i = 0; i < 3; ++i) {
      if ((tails >> i & 1) != 0) counts[i] = totals[i] % full[i];
      tiles *=
          static_cast<double>((tails >> i & 1) != 0 ? int64_t{counts[i] > 0} : FloorDiv(totals[i], full[i]));
    }
    if (tiles > 0) cycles += tiles * TileCycles(stage, pattern, tile, counts);
  }
  // A tile across two padded axes has many borders, and a large one strains the instruction cache.
  if (tile.rows[1] > 1) cycles *= (pattern.conditioned_axes & Bit(tile.row_axes[1])) != 0 ? 1.08 : 1.01;
  if (stage.reductions.empty())
    cycles *= 1 + Copies(tile, full, ~uint64_t{0}) * static_cast<double>(pattern.value_cost + 1) / 400;
  return cycles * stage.Points(stage.SpatialMask() &
                               ~(Bit(tile.vector_axis) | Bit(tile.row_axes[0]) | Bit(tile.row_axes[1])));
}

// Whether the next row of the tile reads vectors that this row reads for another term.
bool Slides(const AccessPattern& pattern, const RegisterTile& tile) {
  return std::ranges::any_of(pattern.accesses, [&](const Access& access) {
    if (access.operand < 0 || !access.Uses(tile.vector_axis) || !access.Uses(tile.row_axes[0])) return false;
    const int64_t row = access.strides[tile.row_axes[0]];
    const auto overlaps = [&](int64_t stride) { return stride != 0 && (stride == row || stride == row / 2); };
    return std::ranges::count_if(access.strides, overlaps) > 1;
  });
}

// Registers that a step of the reduction needs beside its accumulators.
int64_t OperandRegisters(const AccessPattern& pattern, const RegisterTile& tile, const InstructionSet& isa) {
  // A sliding window keeps each loaded vector for the next terms, beside the weights.
  const int64_t held = Slides(pattern, tile) ? tile.vectors * (tile.rows[0] * tile.rows[1] + 2)
                                             : std::min(tile.vectors, tile.rows[0] * tile.rows[1]);
  return held + (tile.group > 1 || (pattern.multiply_add && isa.fused_multiply_add)
                     ? 1
                     : std::min<int64_t>(1 + pattern.term_cost / 4, 6));
}

bool Fits(const Stage& stage, const AccessPattern& pattern, const RegisterTile& tile,
          const InstructionSet& isa) {
  const int64_t size = tile.vectors * tile.rows[0] * tile.rows[1];
  if (size == 1) return true;
  if (stage.reductions.empty()) return size <= 32 && size * pattern.value_cost <= kMaxUnrolledCost / 8;
  return size * Count(stage.reductions) + OperandRegisters(pattern, tile, isa) <= isa.registers &&
         size * pattern.term_cost <= kMaxUnrolledCost / 8;
}

// The spatial axes along which a tile reuses most: loads that do not move with them, and loads that
// can be transposed in registers.
std::array<int, 2> RowAxes(const Stage& stage, const AccessPattern& pattern, int vector_axis) {
  std::vector<std::pair<double, int>> gains;
  for (int axis = 0; axis < stage.spatial; ++axis) {
    if (axis == vector_axis) continue;
    double gain = 0;
    for (const Access& access : pattern.accesses) {
      const double weight = access.operand >= 0 ? 1 : 0.01;
      if (!access.Uses(axis)) gain += weight * (access.Uses(vector_axis) ? 1 : 0.5);
      if (access.Scattered(vector_axis) && access.strides[axis] == 1) gain += weight;
    }
    gains.emplace_back(gain, axis);
  }
  std::ranges::sort(gains, std::greater());
  const bool second = gains.size() > 1 && gains[1].first >= 0.5;
  return {gains.empty() ? -1 : gains[0].second, second ? gains[1].second : -1};
}

void AddTiles(const Stage& stage, const AccessPattern& pattern, const InstructionSet& isa, RegisterTile tile,
              std::vector<RegisterTile>& tiles) {
  tile.row_axes = RowAxes(stage, pattern, tile.vector_axis);
  const auto limit = [&](int axis, int64_t step, int64_t most) {
    return axis < 0 || !stage.IsSpatial(axis) ? 1 : std::min(most, CeilDiv(stage.axes[axis].extent, step));
  };
  // Odd counts only pay where they fill the registers with results that share operands.
  const bool shares = std::ranges::any_of(pattern.accesses, [&](const Access& access) {
    return access.operand >= 0 && access.Uses(tile.vector_axis) && !access.Uses(tile.row_axes[0]);
  });
  const auto useful = [&](int64_t count) {
    return shares || std::has_single_bit(static_cast<uint64_t>(count));
  };
  for (tile.vectors = 1; tile.vectors <= limit(tile.vector_axis, tile.lanes, kMaxVectors); ++tile.vectors) {
    for (tile.rows[0] = 1; tile.rows[0] <= limit(tile.row_axes[0], 1, isa.registers); ++tile.rows[0]) {
      for (tile.rows[1] = 1; tile.rows[1] <= limit(tile.row_axes[1], 1, kMaxSecondRows); ++tile.rows[1]) {
        if (!useful(tile.vectors) || !useful(tile.rows[0]) || !Fits(stage, pattern, tile, isa)) continue;
        tile.cycles = StageCycles(stage, pattern, tile);
        tiles.push_back(tile);
      }
    }
  }
}

// Spreads `terms` over the reduction's axes, innermost first. Returns how many it could place.
int64_t Unroll(const Stage& stage, const RegisterTile& tile, int64_t terms, std::vector<int64_t>& sizes) {
  int64_t placed = 1;
  bool inner_axes_whole = true;
  for (int axis = Count(stage.axes) - 1; axis >= stage.spatial; --axis) {
    const int64_t step = StepAlong(stage, tile, axis);
    const int64_t steps = CeilDiv(stage.axes[axis].extent, step);
    const int64_t count = inner_axes_whole ? std::clamp<int64_t>(terms / placed, 1, steps) : 1;
    sizes[axis] = count * step;
    placed *= count;
    inner_axes_whole &= count == steps;
  }
  return placed;
}

void ChooseUnrolling(const Stage& stage, const AccessPattern& pattern, const InstructionSet& isa,
                     const RegisterTile& tile, const Asker& ask, StageSchedule& schedule) {
  std::vector<int64_t>& sizes = schedule.levels.back().sizes;
  const int64_t results = tile.vectors * tile.rows[0] * tile.rows[1];
  const int64_t most = std::clamp<int64_t>(kMaxUnrolledCost / 4 / (results * pattern.term_cost), 1, 32);
  const int64_t for_latency =
      CeilDiv(static_cast<int64_t>(kLatency * kIssueWidth), results * Count(stage.reductions));

  // With 16 registers, LLVM spills an accumulator of a full tile at two terms a step, but not at four.
  const int64_t accumulations = isa.registers > 16 ? 32 : 48;
  // Powers of two, and whole short axes: a window, or a few channels.
  std::vector<int64_t> counts;
  int64_t preferred = 1;
  for (const int64_t terms : {1, 2, 4, 8}) {
    const int64_t placed = counts.emplace_back(Unroll(stage, tile, std::min(terms, most), sizes));
    if (terms <= std::max<int64_t>(for_latency, accumulations / results)) preferred = placed;
  }
  int64_t whole = 1;
  for (int axis = Count(stage.axes) - 1; axis >= stage.spatial; --axis) {
    whole *= CeilDiv(stage.axes[axis].extent, StepAlong(stage, tile, axis));
    if (whole > most) break;
    counts.push_back(whole);
    if (whole <= 9 && whole * results <= 128 && (axis == Count(stage.axes) - 1 || !Slides(pattern, tile)))
      preferred = whole;
  }
  const int64_t terms = Unroll(
      stage, tile, ask.Size("unroll", counts, preferred, "terms of the reduction in each step"), sizes);

  const int64_t room =
      (isa.registers - OperandRegisters(pattern, tile, isa)) / (results * Count(stage.reductions));
  std::vector<int64_t> copies = {1};
  while (2 * copies.back() <= std::min({terms, room, 2 * for_latency - 1}))
    copies.push_back(2 * copies.back());
  const bool long_chain =
      stage.Points(~stage.SpatialMask()) / (stage.IsSpatial(tile.vector_axis) ? 1 : tile.lanes) >= kLongChain;
  schedule.accumulators = static_cast<int>(
      ask.Size("accumulators", copies, long_chain ? copies.back() : 1, "partial results for each output"));
}

}  // namespace

std::vector<RegisterTile> ListRegisterTiles(const StageGraph& graph, const Stage& stage,
                                            const AccessPattern& pattern, const Target& target) {
  const InstructionSet& isa = *target.isa;
  std::vector<RegisterTile> tiles;
  for (int axis = Count(stage.axes) - 1; axis >= 0; --axis) {
    const int64_t enough =
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(stage.axes[axis].extent)));
    const int widest = static_cast<int>(std::min<int64_t>(isa.vector_bytes / pattern.widest_bytes, enough));
    AddTiles(stage, pattern, isa, {.vector_axis = axis, .lanes = widest}, tiles);
    if (const std::optional<DotRoles> dot = FindDotRoles(graph, stage, axis, target.hardware);
        dot && widest >= 4) {
      AddTiles(stage, pattern, isa,
               {.vector_axis = axis,
                .lanes = widest,
                .dot_operand = dot->vector,
                .group = dot->instruction->Group()},
               tiles);
    }
    if (widest >= 8) AddTiles(stage, pattern, isa, {.vector_axis = axis, .lanes = widest / 2}, tiles);
  }
  if (tiles.empty()) AddTiles(stage, pattern, isa, {}, tiles);
  std::ranges::stable_sort(tiles, {}, &RegisterTile::cycles);
  const double worst = tiles[0].cycles * kReach;
  std::erase_if(tiles, [&](const RegisterTile& tile) { return tile.cycles > worst; });
  return tiles;
}

const RegisterTile& ChooseRegisterTile(const Stage& stage, const AccessPattern& pattern,
                                       const InstructionSet& isa, const std::vector<RegisterTile>& tiles,
                                       const Asker& ask, StageSchedule& schedule) {
  std::vector<const RegisterTile*> left;
  left.reserve(tiles.size());
  for (const RegisterTile& tile : tiles) left.push_back(&tile);
  const auto narrow = [&](auto kind, std::string_view name, std::string_view about, const auto& field) {
    std::vector<int64_t> values;
    for (const RegisterTile* tile : left) {
      if (std::ranges::count(values, field(*tile)) == 0) values.push_back(field(*tile));
    }
    const int64_t chosen = (ask.*kind)(name, values, values[0], about);
    std::erase_if(left, [&](const RegisterTile* tile) { return field(*tile) != chosen; });
  };
  narrow(&Asker::Kind, "vector_axis", "the axis that vectors run along",
         [](const auto& tile) { return tile.vector_axis; });
  narrow(&Asker::Kind, "dot", "elements that one lane of an instruction multiplies",
         [](const auto& tile) { return tile.group; });
  narrow(&Asker::Size, "lanes", "elements in a vector", [](const auto& tile) { return tile.lanes; });
  narrow(&Asker::Size, "vectors", "vectors across the register tile",
         [](const auto& tile) { return tile.vectors; });
  narrow(&Asker::Size, "planes", "the register tile along a third axis",
         [](const auto& tile) { return tile.rows[1]; });
  narrow(&Asker::Size, "rows", "rows of the register tile", [](const auto& tile) { return tile.rows[0]; });
  const RegisterTile& tile = *left[0];

  TileLevel level = MakeLevel(Binding::kUnrolled, std::vector<int64_t>(stage.axes.size(), 1));
  for (int axis = 0; axis < Count(stage.axes); ++axis) level.sizes[axis] = tile.SizeAlong(axis);
  schedule.levels = {std::move(level)};
  schedule.vector_axis = tile.vector_axis;
  schedule.lanes = tile.lanes;
  if (tile.group > 1) schedule.instruction = Instruction::kDot;
  schedule.split_borders = pattern.conditioned_axes != 0 &&
                           ask.Whether("split_borders", true, "separate code at the edges of a pad");
  if (stage.reductions.empty()) return tile;

  ChooseUnrolling(stage, pattern, isa, tile, ask, schedule);
  const int64_t unrolled_epilogue = tile.vectors * tile.rows[0] * tile.rows[1] * pattern.value_cost;
  schedule.rolled_epilogue =
      unrolled_epilogue > kMaxUnrolledCost / 4 ||
      (pattern.epilogue_cost >= kLongEpilogue && tile.rows[0] > 1 && stage.IsSpatial(tile.vector_axis) &&
       ask.Whether("rolled_epilogue", true, "loop the epilogue over the tile's rows"));
  return tile;
}

}  // namespace hone
