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
//                                                  total[i, j] = total[i, j] * factor[i] + sum[s](weights *
//                                                  v)
//                                                y[i, j] = f(total[i, j])
//
// The stages that compute x join the loop, so x is never held whole. It costs rescaling each total at each
// step. `tensor` is the maximum's. Returns false, and changes nothing, unless only such sums read it and
// all but the last of them serve only the last, which becomes the loop's host.
bool MakeOnline(StageGraph& graph, int tensor);

}  // namespace hone
