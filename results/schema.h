#pragma once

#include "results/sqlite.h"

namespace hone {

// "hone" in ASCII.
inline constexpr int64_t kApplicationId = 0x686F6E65;

// Throws Error, having changed nothing, unless the file is a whole hone database that this build reads.
// With kWrite an empty or older file first gets the schema, under the write lock, and a published one is
// refused. With kRead an older one is brought up to date in memory.
void CheckSchema(sql::Connection& connection, sql::Access access);

// Empty unless the file is a published one.
std::string PublishedChecksum(sql::Connection& connection);

}  // namespace hone
