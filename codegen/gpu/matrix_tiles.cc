#include "codegen/gpu/block.h"
#include "codegen/loop_ir/shuffles.h"

namespace hone {
namespace {

using ir::Register;
using Fragments = std::array<Register, 4>;

constexpr int64_t kHalf = kMatrixSide / 2;
// Tensor cores truncate as they accumulate, which costs up to twice what rounding to nearest does.
constexpr int64_t kRoundingsPerInstruction = 2;

// mma.sync takes A (16 rows) as four 8 x 16-byte matrices and B (8 columns) as two, and leaves thread t
// with columns 2 * (t % 4) and the next, of rows t / 4 and t / 4 + 8. One ldmatrix reads
//
//   A:  0 | 2      rows 0-7           B:  0 | 1     columns 0-7
//       1 | 3      rows 8-15              2 | 3     columns 8-15        (depth runs to the right)
class MatrixTiles {
 public:
  MatrixTiles(const BlockStage& block, const std::vector<Index>& origins)
      : block_(block),
        builder_(block.builder),
        stage_(block.stage),
        origins_(origins),
        roles_(*FindMatrixRoles(block.graph, stage_)),
        operands_(Operands(stage_)),
        warp_(block.WorkerCoordinates(block.thread.Quotient(kWarpSize))),
        bits_(builder_.Digits(block.thread, std::array<int64_t, 3>{2, 2, kHalf},
                              [](int /*digit*/) { return "fragment"; })),
        rows_(WarpSize(roles_.row)),
        columns_(WarpSize(roles_.column)) {}

  void Run() {
    const Register zero = builder_.Constant({stage_.reductions[0].term->type, 4}, 0);
    for (int64_t i = 0; i < rows_ / kMatrixSide * columns_ / kHalf; ++i)
      sums_.push_back(builder_.Variable(zero));
    const int64_t instructions =
        block_.StepSize(roles_.depth) / block_.schedule.levels[3].sizes[roles_.depth];
    EmitReductionSteps(block_, origins_, {sums_}, instructions * kRoundingsPerInstruction,
                       [&](const std::vector<Index>& origins, const Views& views) { Step(origins, views); });
    builder_.If({Index(CountThreads(block_.schedule) - 1) - block_.thread}, [&] { Finish(); });
  }

 private:
  int64_t WarpSize(int axis) const { return block_.schedule.levels[2].sizes[axis]; }
  Index WarpOrigin(int axis) const { return origins_[axis] + warp_[axis] * WarpSize(axis); }
  ScalarType TypeOf(int operand) const { return block_.graph.tensors[operands_[operand]->id].type; }
  Register& Sum(int64_t row, int64_t column) {
    return sums_[row / kMatrixSide * (columns_ / kHalf) + column / kHalf];
  }

  // The fragments of 16 points of `axis`, at each multiple of 16 in the warp's tile.
  std::vector<Fragments> Load(const Views& views, int operand, int axis, std::vector<Index> point) {
    const View& view = views.at(operands_[operand].get());
    const bool transposed = view.offset.Coefficient(roles_.depth) != 1;
    const bool is_a = operand == roles_.a;
    const Index& line = bits_[2];
    point[roles_.depth] = point[roles_.depth] +
                          bits_[is_a ? 0 : 1] * (kGpuVectorBytes / Bytes(TypeOf(operand))) +
                          (transposed ? line : 0);
    point[axis] = WarpOrigin(axis) + bits_[is_a ? 1 : 0] * kHalf + (transposed ? 0 : line);
    std::vector<Fragments> all(WarpSize(axis) / kMatrixSide);
    for (Fragments& fragments : all) {
      for (Register& fragment : fragments) fragment = builder_.NewRegister({ScalarType::kI32, 1});
      builder_.Append({ir::LoadMatrices{fragments, view.At(point), transposed}});
      point[axis] = point[axis] + kMatrixSide;
    }
    return all;
  }

  void Step(std::vector<Index> point, const Views& views) {
    const int64_t depth = block_.schedule.levels[3].sizes[roles_.depth];
    for (int64_t done = 0; done < block_.StepSize(roles_.depth); done += depth) {
      const std::vector<Fragments> a = Load(views, roles_.a, roles_.row, point);
      const std::vector<Fragments> b = Load(views, roles_.b, roles_.column, point);
      for (int64_t row = 0; row < rows_; row += kMatrixSide) {
        for (int64_t column = 0; column < columns_; column += kHalf) {
          const Register* pair = &b[column / kMatrixSide][column % kMatrixSide / kHalf * 2];
          const Register result = builder_.NewRegister(builder_.TypeOf(Sum(row, column)));
          builder_.Append({ir::MultiplyMatrices{result,
                                                Sum(row, column),
                                                a[row / kMatrixSide],
                                                {pair[0], pair[1]},
                                                TypeOf(roles_.a),
                                                TypeOf(roles_.b)}});
          builder_.Assign(Sum(row, column), result);
        }
      }
      point[roles_.depth] = point[roles_.depth] + depth;
    }
  }

  void Finish() {
    const std::vector<Index> place = builder_.Digits(block_.thread, std::array<int64_t, 2>{kHalf, 4},
                                                     [](int /*digit*/) { return "result"; });
    Tile tile{.vector_axis = roles_.column, .lanes = 2, .limits = stage_.Extents()};
    for (const Index& origin : origins_) tile.sides.push_back({origin, 1});
    tile.sides[roles_.row] = {WarpOrigin(roles_.row) + place[0], rows_, kHalf};
    tile.sides[roles_.column] = {WarpOrigin(roles_.column) + place[1] * 2, columns_, kHalf};
    const std::vector<Position> positions = Positions(tile, std::array{roles_.row, roles_.column});
    Totals totals(1);
    for (const Position& position : positions) {
      const Register sums = Sum(position[roles_.row], position[roles_.column]);
      totals[0].push_back(
          ir::PickLanes(builder_, sums, sums, 2, position[roles_.row] % kMatrixSide == 0 ? 0 : 2, 1));
    }
    EmitEpilogue(builder_, stage_, block_.views, block_.output, tile, positions, totals);
  }

  const BlockStage& block_;
  ir::Builder& builder_;
  const Stage& stage_;
  const std::vector<Index>& origins_;
  MatrixRoles roles_;
  std::vector<Expr> operands_;
  std::vector<Index> warp_;
  std::vector<Index> bits_;  // of a thread t: t / 16 % 2, t / 8 % 2, t % 8
  int64_t rows_;
  int64_t columns_;
  std::vector<Register> sums_;
};

}  // namespace

void EmitMatrixTiles(const BlockStage& block, const std::vector<Index>& origins) {
  MatrixTiles(block, origins).Run();
}

}  // namespace hone
