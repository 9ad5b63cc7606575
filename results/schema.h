#pragma once

#include "results/sqlite.h"

namespace hone {

// "hone" in ASCII.
inline constexpr int64_t kApplicationId = 0x686F6E65;

// Throws Error, having changed nothing, unless the file is a whole hone database that this build reads.
// With kWrite an empty file first gets the schema, under the write lock.
void CheckSchema(sql::Connection& connection, sql::Access access);

}  // namespace hone
