#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/stage_rules.h"
#include "search_spaces/legality.h"

namespace hone {
namespace {

// A reduction of at most this many terms, such as a window, is unrolled whole.
constexpr int64_t kMostUnrolledTerms = 32;
constexpr int64_t kMostHeldRepeats = 16;

class StreamRules {
 public:
  StreamRules(const GpuStage& on, const std::optional<BlockShare>& share, const Asker& ask)
      : on_(on),
        stage_(on.stage),
        pattern_(on.pattern),
        share_(share),
        ask_(ask),
        shapes_(stage_.axes.size()),
        budget_(
            std::clamp<int64_t>(kMaxUnrolledCost / (pattern_.term_cost + pattern_.value_cost + 1), 1, 64)) {}

  StageSchedule Run() {
    x_ = CoalescingAxis(stage_, pattern_, share_ ? ~share_->tied : ~uint64_t{0});
    int fastest = x_;
    if (share_) {
      shapes_[share_->axis].workers = share_->size;
      if (CoalescingAxis(stage_, pattern_) == share_->axis) fastest = share_->axis;
      if (x_ >= 0) shapes_[x_].workers = share_->threads / share_->size;
      if (x_ >= 0 && x_ == stage_.SteppedAxis())
        shapes_[x_].workers = std::min(shapes_[x_].workers, Extent(x_));
      if (x_ >= 0 && fastest == x_) ChooseLanes();
    } else if (x_ >= 0) {
      ChooseLanes();
      ChooseThreads();
    }
    ChooseRepeats();
    SetLevels(stage_, shapes_, fastest, schedule_);
    for (int axis = 0; share_ && axis < stage_.spatial; ++axis) {
      int64_t& size = schedule_.levels[kBlockLevel].sizes[axis];
      size = (share_->tied >> axis & 1) != 0 ? std::min(size, Extent(axis)) : Extent(axis);
    }
    if (const int axis = stage_.SteppedAxis(); share_ && axis >= 0)
      schedule_.levels[kBlockLevel].sizes[axis] = share_->step;
    return std::move(schedule_);
  }

 private:
  int64_t Extent(int axis) const {
    return share_ && axis == stage_.SteppedAxis() ? share_->step : stage_.axes[axis].extent;
  }
  int64_t Steps(int axis) const { return CeilDiv(Extent(axis), shapes_[axis].run * shapes_[axis].workers); }

  // A vector is one instruction only if it is aligned in every row.
  int64_t AlignedRun(int axis) const {
    int bytes = 1;
    int64_t run = kGpuVectorBytes;
    for (const Access& access : pattern_.accesses) {
      if (!access.Uses(axis) || access.strides[axis] != 1) continue;
      if (access.axes != uint64_t{1} << axis || bytes == 1) bytes = std::max(bytes, access.element_bytes);
      for (const int64_t stride : access.strides) {
        if (stride != 1 && stride != Access::kIrregular) run = std::gcd(run, stride);
      }
    }
    return std::min({run, int64_t{kGpuVectorBytes / bytes}, int64_t{8}, CeilPower(Extent(axis)),
                     static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(budget_)))});
  }

  void ChooseLanes() {
    const int64_t widest = x_ == stage_.SteppedAxis() ? std::min(AlignedRun(x_), Steps(x_)) : AlignedRun(x_);
    schedule_.lanes = static_cast<int>(shapes_[x_].run = ask_.Size("lanes", PowersOfTwo(1, widest), widest,
                                                                   "consecutive elements a thread accesses"));
    if (schedule_.lanes > 1) schedule_.vector_axis = x_;
    budget_ /= schedule_.lanes;
  }

  // The second axis: one that some access runs along contiguously, else the reduction if results are
  // few, else the longest.
  int SecondAxis() const {
    int best = -1;
    double best_score = 0;
    const bool few_results = stage_.Points(stage_.SpatialMask()) < 2048.0 * on_.gpu.multiprocessors;
    for (int axis = 0; axis < Count(shapes_); ++axis) {
      if (axis == x_ ||
          (!stage_.IsSpatial(axis) && (!stage_.IsSpatial(x_) || !few_results || Extent(axis) < 8)))
        continue;
      const auto contiguous = [&](const Access& access) {
        return access.Scattered(x_) && access.strides[axis] == 1;
      };
      const double score = std::min(static_cast<double>(Extent(axis)), 64.0) + 0.01 * axis +
                           (stage_.IsSpatial(axis) ? 0 : 100) +
                           (std::ranges::any_of(pattern_.accesses, contiguous) ? 1000 : 0);
      if (score > best_score) best = axis;
      best_score = std::max(best_score, score);
    }
    return best;
  }

  void ChooseThreads() {
    y_ = SecondAxis();
    const int64_t along_x = CeilPower(Steps(x_));
    const int64_t useful = std::max<int64_t>(
        y_ < 0 ? along_x : along_x * std::min<int64_t>(CeilPower(Extent(y_)), 1024), kWarpSize);
    const int64_t threads = ask_.Size(
        "threads", PowersOfTwo(std::min<int64_t>(64, useful), std::min<int64_t>(kMaxBlockThreads, useful)),
        std::min<int64_t>(256, useful), "threads in a block");
    shapes_[x_].workers = threads;
    if (y_ < 0) return;

    const bool transposes =
        stage_.IsSpatial(y_) && std::ranges::any_of(pattern_.accesses, [&](const Access& access) {
          return access.Scattered(x_) && access.strides[y_] == 1;
        });
    if (transposes) budget_ /= shapes_[y_].run = AlignedRun(y_);
    const int64_t most = std::min(threads, along_x);
    int64_t preferred = most;
    // A warp reads 128 bytes of each row it touches; and a thread of a reduction needs a few steps of work.
    if (transposes || !stage_.IsSpatial(y_)) preferred = std::min<int64_t>(most, transposes ? 8 : 16);
    if (!stage_.IsSpatial(x_)) preferred = std::min(most, std::max<int64_t>(along_x / 4, 8));
    shapes_[x_].workers = ask_.Size("threads_across", PowersOfTwo(std::min<int64_t>(4, most), most),
                                    preferred, "of them, those along the coalescing axis");
    shapes_[y_].workers = threads / shapes_[x_].workers;
  }

  void Repeat(int axis, std::string_view name, int64_t preferred) {
    const int64_t most = std::min({int64_t{8}, budget_, CeilPower(Steps(axis))});
    std::vector<int64_t> counts = PowersOfTwo(1, most);
    // With no loop left, the stages of a group share their loads in registers.
    if (share_ && axis == x_ && Steps(axis) <= std::min(budget_, kMostHeldRepeats)) {
      std::erase_if(counts, [&](int64_t count) { return count >= Steps(axis); });
      counts.push_back(preferred = Steps(axis));
    }
    budget_ /= shapes_[axis].repeats = ask_.Size(name, counts, std::min(preferred, counts.back()),
                                                 "independent accesses a thread has in flight");
  }

  void ChooseRepeats() {
    const double terms = stage_.Points(~stage_.SpatialMask());
    const bool shared_terms =
        std::ranges::any_of(std::span(shapes_).subspan(stage_.spatial),
                            [](const AxisShape& shape) { return shape.workers * shape.run > 1; });
    if (!shared_terms && terms <= static_cast<double>(std::min(kMostUnrolledTerms, budget_ * 4))) {
      for (int axis = stage_.spatial; axis < Count(shapes_); ++axis) shapes_[axis].repeats = Extent(axis);
      budget_ = std::max<int64_t>(budget_ * 4 / std::max<int64_t>(static_cast<int64_t>(terms), 4), 1);
    } else {
      Repeat(x_ >= stage_.spatial ? x_ : (y_ >= stage_.spatial ? y_ : Count(shapes_) - 1),
             "reduction_repeats", 4);
    }
    // Partial results that threads combine pass through shared memory.
    if (shared_terms)
      budget_ = std::min<int64_t>(budget_, share_ ? 1 : 8 / schedule_.lanes / Count(stage_.reductions));
    const bool ample = stage_.Points(stage_.SpatialMask()) >= 32768.0 * on_.gpu.multiprocessors || share_;
    if (y_ >= 0 && stage_.IsSpatial(y_) && shapes_[y_].run == 1) {
      Repeat(y_, "repeats", ample ? 2 : 1);
    } else if (x_ >= 0 && stage_.IsSpatial(x_)) {
      Repeat(x_, "repeats", ample && y_ < 0 ? 2 : 1);
    }
  }

  const GpuStage& on_;
  const Stage& stage_;
  const AccessPattern& pattern_;
  const std::optional<BlockShare>& share_;
  const Asker& ask_;
  std::vector<AxisShape> shapes_;
  int64_t budget_;  // how many more times the stage's code may be copied
  int x_ = -1;
  int y_ = -1;
  StageSchedule schedule_;
};

}  // namespace

std::vector<int64_t> PowersOfTwo(int64_t least, int64_t most) {
  std::vector<int64_t> values = {least};
  while (2 * values.back() <= most) values.push_back(2 * values.back());
  return values;
}

int CoalescingAxis(const Stage& stage, const AccessPattern& pattern, uint64_t among) {
  int best = -1;
  double most_bytes = -1;
  for (int axis = 0; axis < Count(stage.axes); ++axis) {
    if ((among >> axis & 1) == 0) continue;
    double bytes = 0;
    for (const Access& access : pattern.accesses) {
      // A tie goes to the store. A very short axis cannot fill a memory transaction.
      if (access.strides[axis] == 1)
        bytes += stage.Points(access.axes) * access.element_bytes * (access.store ? 1.01 : 1);
    }
    if (stage.axes[axis].extent < 8) bytes /= stage.IsSpatial(axis) ? 4 : 1e6;
    if (bytes >= most_bytes) best = axis;
    most_bytes = std::max(most_bytes, bytes);
  }
  return best;
}

void SetLevels(const Stage& stage, const std::vector<AxisShape>& shapes, int fastest_axis,
               StageSchedule& schedule) {
  const bool matrix = schedule.instruction == Instruction::kMatrix;
  std::array<std::vector<int64_t>, kGpuLevels> sizes;
  for (int axis = 0; axis < Count(shapes); ++axis) {
    const auto [run, workers, repeats] = shapes[axis];
    sizes[0].push_back(stage.IsSpatial(axis) ? run * workers * repeats : stage.axes[axis].extent);
    sizes[1].push_back(run * workers * repeats);
    sizes[2].push_back(run * (matrix ? repeats : workers));
    sizes[3].push_back(run);
  }
  schedule.levels = {MakeLevel(Binding::kGpuBlock, sizes[0]), MakeLevel(Binding::kSerial, sizes[1]),
                     MakeLevel(matrix ? Binding::kGpuWarp : Binding::kUnrolled, sizes[2]),
                     MakeLevel(matrix ? Binding::kUnrolled : Binding::kGpuThread, sizes[3])};
  if (!matrix)
    std::ranges::stable_partition(schedule.levels[3].order, [&](int axis) { return axis != fastest_axis; });
}

StageSchedule ChooseStream(const GpuStage& stage, const std::optional<BlockShare>& share, const Asker& ask) {
  return StreamRules(stage, share, ask).Run();
}

}  // namespace hone
