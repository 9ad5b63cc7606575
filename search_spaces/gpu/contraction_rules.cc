#include <algorithm>

#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/stage_rules.h"
#include "search_spaces/legality.h"

namespace hone {
namespace {

constexpr int64_t kMostSide = 256;
constexpr int64_t kPreferredSide = 128;
constexpr int64_t kPreferredSharedBytes = 64 << 10;  // leaves room for several blocks on a multiprocessor

class ContractionRules {
 public:
  ContractionRules(const GpuStage& on, const Asker& ask)
      : on_(on),
        stage_(on.stage),
        ask_(ask),
        shapes_(stage_.axes.size()),
        row_(ContractionRow(stage_, on.pattern)),
        column_(stage_.spatial - 1),
        depth_(Count(stage_.axes) - 1) {}

  StageSchedule Run() {
    const std::optional<MatrixRoles> roles = FindMatrixRoles(on_.graph, stage_);
    const bool matrix =
        roles && roles->row == row_ && ask_.Whether("tensor_cores", true, "multiply with mma.sync");
    for (const Access& access : on_.pattern.accesses) {
      const bool shared =
          access.Uses(row_) != access.Uses(column_) && (access.axes & ~stage_.SpatialMask()) != 0;
      if (!shared || schedule_.stagings.size() == 4) continue;
      schedule_.stagings.push_back({access.operand, Memory::kShared, kStepLevel});
      operand_bytes_ = std::max(operand_bytes_, access.element_bytes);
    }
    matrix ? ChooseWarps() : ChooseThreads();
    ChooseSteps();
    ChooseBand(stage_, ask_, schedule_);
    // Operands and addresses take registers too.
    const int64_t needed = ResultsPerThread(stage_, schedule_) * on_.pattern.widest_bytes / 4 + 56;
    if (RegistersPerThread(CountThreads(schedule_), 1) > 128 &&
        RegistersPerThread(CountThreads(schedule_), 2) >= needed &&
        ask_.Whether("two_resident", false, "leave registers for a second block on each multiprocessor")) {
      schedule_.launch.resident_blocks = 2;
    }
    return std::move(schedule_);
  }

 private:
  int64_t Size(int axis) const { return shapes_[axis].run * shapes_[axis].workers * shapes_[axis].repeats; }
  int64_t Steps(int axis) const { return CeilDiv(stage_.axes[axis].extent, Size(axis)); }

  // The block's rows and columns. The preferred ones shrink until every multiprocessor has a block.
  std::pair<int64_t, int64_t> ChooseBlock(int64_t least_rows, int64_t least_columns,
                                          int64_t most_results) const {
    const auto cover = [&](int axis, int64_t least) {
      return std::clamp(CeilPower(stage_.axes[axis].extent), least, kMostSide);
    };
    int64_t rows = std::min(cover(row_, least_rows), kPreferredSide);
    int64_t columns = std::min(cover(column_, least_columns), kPreferredSide);
    const double results = stage_.Points(stage_.SpatialMask());
    while (rows * columns > most_results / 2 ||
           (std::max(rows, columns) > 32 &&
            results < static_cast<double>(rows * columns * on_.gpu.multiprocessors))) {
      if (rows == least_rows && columns == least_columns) break;
      (columns == least_columns || (rows >= columns && rows > least_rows) ? rows : columns) /= 2;
    }
    const int64_t most_rows =
        std::min(cover(row_, least_rows), std::max(most_results / least_columns, least_rows));
    rows = ask_.Size("block_rows", PowersOfTwo(std::max(least_rows, rows / 4), most_rows), rows,
                     "rows of a block's tile");
    const int64_t most_columns =
        std::min(cover(column_, least_columns), std::max(most_results / rows, least_columns));
    columns = std::min(columns, most_columns);
    return {rows, ask_.Size("block_columns", PowersOfTwo(std::max(least_columns, columns / 4), most_columns),
                            columns, "columns of a block's tile")};
  }

  // How many results one thread can hold and finish, as a power of two.
  int64_t MostResults(int64_t for_one_float) const {
    const AccessPattern& pattern = on_.pattern;
    const int64_t by_registers = for_one_float * 4 / pattern.widest_bytes / Count(stage_.reductions);
    const int64_t by_code = 2 * kMaxUnrolledCost / (pattern.term_cost + pattern.value_cost + 1);
    return PowersOfTwo(1, std::min(by_registers, by_code)).back();
  }

  void ChooseWarps() {
    schedule_.instruction = Instruction::kMatrix;
    schedule_.vector_axis = column_;
    schedule_.lanes = 2;
    const int64_t most_units = std::max<int64_t>(MostResults(128) / 8, 1);
    const auto [rows, columns] =
        ChooseBlock(kMatrixSide, kMatrixSide, most_units * 8 * kMatrixSide * kMatrixSide);
    const int64_t down = rows / kMatrixSide;
    const int64_t across = columns / kMatrixSide;
    const int64_t least_warps = std::max<int64_t>(down * across / most_units, 1);
    const int64_t most_warps = std::min<int64_t>(down * across, 8);
    const int64_t warps =
        ask_.Size("warps", PowersOfTwo(least_warps, most_warps),
                  std::clamp<int64_t>(down * across / 8,
                                      std::max(least_warps, std::min<int64_t>(4, most_warps)), most_warps),
                  "warps in a block");
    // A square warp tile reads the least from shared memory.
    const std::vector<int64_t> splits =
        PowersOfTwo(std::max<int64_t>(warps / across, 1), std::min(warps, down));
    const int64_t squarest = *std::ranges::min_element(
        splits, {}, [&](int64_t split) { return down / split + across * split / warps; });
    const int64_t split = ask_.Size("warps_down", splits, squarest, "of them, those along the rows");
    shapes_[row_] = {kMatrixSide, split, down / split};
    shapes_[column_] = {kMatrixSide, warps / split, across * split / warps};
    shapes_[depth_].run = kMatrixDepthBytes / operand_bytes_;
  }

  void ChooseThreads() {
    const int64_t most_results = MostResults(128);
    const auto [rows, columns] = ChooseBlock(2, 16, most_results * 256);
    const int64_t least_threads = std::max<int64_t>(rows * columns / most_results, kWarpSize);
    const int64_t most_threads = std::min<int64_t>(rows * columns, 512);
    const int64_t preferred =
        std::clamp<int64_t>(std::min<int64_t>(rows * columns / 8, 256), least_threads, most_threads);
    const int64_t threads =
        ask_.Size("threads", PowersOfTwo(least_threads, most_threads), preferred, "threads in a block");
    const int64_t results = rows * columns / threads;
    const std::vector<int64_t> widths =
        PowersOfTwo(std::max<int64_t>(results / rows, 1), std::min(results, columns));
    const int64_t squarest =
        *std::ranges::min_element(widths, {}, [&](int64_t width) { return 2 * width + 3 * results / width; });
    const int64_t width = ask_.Size("thread_columns", widths, squarest, "columns of a thread's tile");
    schedule_.lanes = static_cast<int>(std::min<int64_t>(width, kGpuVectorBytes / on_.pattern.widest_bytes));
    if (schedule_.lanes > 1) schedule_.vector_axis = column_;
    shapes_[column_] = {schedule_.lanes, columns / width, width / schedule_.lanes};
    shapes_[row_] = {1, rows * width / results, results / width};
  }

  int64_t SharedBytesWith(int64_t repeats, int depth) {
    shapes_[depth_].repeats = repeats;
    schedule_.pipeline_depth = depth;
    SetLevels(stage_, shapes_, column_, schedule_);
    return SharedBytes(on_.graph, stage_, schedule_);
  }

  void ChooseSteps() {
    const bool matrix = schedule_.instruction == Instruction::kMatrix;
    const int64_t covering = CeilPower(CeilDiv(stage_.axes[depth_].extent, shapes_[depth_].run));
    std::vector<int64_t> repeats = PowersOfTwo(std::min<int64_t>(matrix ? 1 : 4, covering),
                                               std::min<int64_t>(matrix ? 8 : 32, covering));
    const auto too_large = [&](int64_t count) {
      const int64_t bytes = SharedBytesWith(count, 1);
      return bytes > on_.gpu.shared_bytes / 2 ||
             bytes > int64_t{128} * operand_bytes_ * CountThreads(schedule_);
    };
    while (repeats.size() > 1 && too_large(repeats.back())) repeats.pop_back();
    const int64_t preferred = std::clamp<int64_t>(matrix ? 2 : 16, repeats[0], repeats.back());
    const int64_t bytes =
        SharedBytesWith(ask_.Size("step", repeats, preferred, "depth of a shared tile, in instructions"), 1);

    const int64_t steps = Steps(depth_) * static_cast<int64_t>(stage_.Points(~stage_.SpatialMask())) /
                          stage_.axes[depth_].extent;
    std::vector<int64_t> depths = {1};
    while (depths.back() < std::min<int64_t>(steps, 4) && (depths.back() + 1) * bytes <= on_.gpu.shared_bytes)
      depths.push_back(depths.back() + 1);
    const int64_t roomy =
        std::clamp<int64_t>(kPreferredSharedBytes / bytes, 1, std::min<int64_t>(depths.back(), 3));
    schedule_.pipeline_depth =
        static_cast<int>(ask_.Size("pipeline_depth", depths, roomy, "shared tiles in flight"));
  }

  const GpuStage& on_;
  const Stage& stage_;
  const Asker& ask_;
  std::vector<AxisShape> shapes_;
  int row_;
  int column_;
  int depth_;
  int operand_bytes_ = 1;
  StageSchedule schedule_;
};

}  // namespace

int ContractionRow(const Stage& stage, const AccessPattern& pattern) {
  const int column = stage.spatial - 1;
  const auto shared_along = [&](int still, int moving) {
    return std::ranges::any_of(pattern.accesses, [&](const Access& access) {
      return !access.Uses(still) && access.Uses(moving) && access.Uses(Count(stage.axes) - 1);
    });
  };
  for (int row = column - 1; row >= 0 && !stage.reductions.empty(); --row) {
    if (shared_along(row, column) && shared_along(column, row)) return row;
  }
  return -1;
}

void ChooseBand(const Stage& stage, const Asker& ask, StageSchedule& schedule) {
  const std::vector<std::pair<int, int64_t>> grid = TileGrid(stage, schedule);
  if (grid.back().second < 8) return;
  std::vector<int64_t> bands = {1};
  for (const int64_t band : {4, 8, 16}) {
    if (grid[grid.size() - 2].second % band == 0) bands.push_back(band);
  }
  schedule.launch.band = ask.Size("band", bands, bands[std::min<size_t>(bands.size() - 1, 2)],
                                  "rows of tiles that neighbouring blocks go down");
}

StageSchedule ChooseContraction(const GpuStage& stage, const Asker& ask) {
  return ContractionRules(stage, ask).Run();
}

}  // namespace hone
