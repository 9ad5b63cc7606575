#pragma once

#include "search_spaces/graph/stage_graph.h"

namespace hone {

// Lets a maximum, and the sums that weigh their terms by exp(x - maximum), share one pass over their axis:
//
//   top[i] = max[s](x[i, s])                     for each step of s:
//   y[i, j] = f(sum[s](                            next[i] = max(top[i], max[s](x[i, s]))
//       exp(x[i, s] - top[i]) * v[s, j]))   =>     factor[i] = exp(top[i] - next[i])
//                                                  top[i] = next[i]
//                                                  weights[i, s] = exp(x[i, s] - next[i])
//                                                  total[i, j] = total[i, j] * factor[i] +
//                                                                sum[s](weights[i, s] * v[s, j])
//                                                y[i, j] = f(total[i, j])
//
// The stages that compute x join the loop, so x is never held whole. It costs rescaling each total at each
// step. `tensor` is the maximum's. The last of the sums becomes the loop's host. Returns false, and changes
// nothing, unless only such sums read the maximum, and whatever is made of the others can be inlined into the
// host: nothing else runs between the loop and its host.
bool MakeOnline(StageGraph& graph, int tensor);

// Each step rounds the totals once more, so a long axis takes longer steps, not more of them. In f32 this
// many cost 3e-6.
inline constexpr int64_t kMostOnlineSteps = 128;

}  // namespace hone
