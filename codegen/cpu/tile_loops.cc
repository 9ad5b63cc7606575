#include "codegen/cpu/tile_loops.h"

#include <algorithm>
#include <numeric>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

Span Piece(const Span& span, int64_t size, const Index& number) {
  if (size >= span.size) return span;
  Span piece{span.start + number * size, span.ends, size, std::gcd(span.grain, size)};
  // Where the pieces fill the span exactly, its newest end can no longer come first.
  if (span.size % size == 0) piece.ends.pop_back();
  piece.ends.push_back(piece.start + size);
  return piece;
}

int64_t CountTiles(const Nest& nest, const TileLevel& level) {
  int64_t tiles = 1;
  for (const int axis : level.order) tiles *= CeilDiv(nest.box[axis].size, level.sizes[axis]);
  return tiles;
}

}  // namespace

void EmitTileLoop(ir::Builder& builder, const std::string& name, const Span& span, int64_t size,
                  const std::function<void(const Span&)>& body, std::vector<Index> ends) {
  for (const Index& end : span.ends) ends.push_back((end - span.start + (size - 1)).Quotient(size));
  builder.For(name, {0}, std::move(ends), [&](const Index& counter) { body(Piece(span, size, counter)); });
}

int64_t CountTasks(const Nest& nest, const TileLevel& level, int threads) {
  return level.binding == Binding::kCpuThread ? std::min<int64_t>(threads, CountTiles(nest, level)) : 1;
}

void EmitThreadLevel(ir::Builder& builder, const Nest& nest, const TileLevel& level, int threads,
                     const std::function<void(const std::vector<Span>&)>& body) {
  const int64_t tiles = CountTiles(nest, level);
  const int64_t tasks = CountTasks(nest, level, threads);
  const std::vector<Span> whole = nest.box;
  builder.Parallel(tasks, [&](const Index& task) {
    const Index first = task * tiles;
    builder.For("tile", {first.Quotient(tasks)}, {(first + tiles).Quotient(tasks)}, [&](const Index& tile) {
      std::vector<Span> box = whole;
      std::vector<int64_t> counts;
      for (const int axis : level.order) counts.push_back(CeilDiv(whole[axis].size, level.sizes[axis]));
      const std::vector<Index> numbers =
          builder.Digits(tile, counts, [&](int i) { return nest.stage->axes[level.order[i]].name; });
      for (int i = 0; i < Count(numbers); ++i)
        box[level.order[i]] = Piece(whole[level.order[i]], level.sizes[level.order[i]], numbers[i]);
      body(box);
    });
  });
}

}  // namespace hone
