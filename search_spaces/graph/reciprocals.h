#pragma once

#include "search_spaces/graph/stage_graph.h"

namespace hone {

// Whether the program compares floats or rounds them to whole numbers. A last bit may then decide a
// result, as in floor(49 * x / 49), so its divisions are left exact.
bool DecidesOnFloats(const Program& program);

// Replaces x / y in the stage's value by multiplications, where one y divides many x.
void MultiplyByReciprocals(Stage& stage);

}  // namespace hone
