// The index that finds a kernel's tuned shapes near another shape.
//
// Each entry lies on several lines: one for each size, along which only that size varies, and one that orders
// all shapes by the product of their sizes. So a search reads a few rows, however many entries there are.
#pragma once

#include "results/records.h"
#include "results/sqlite.h"
#include "search_spaces/workload.h"

namespace hone {

// The same for every shape of a kernel with these types. Comments and spacing are no part of it, nor is the
// text of a built-in kernel.
std::string FamilyOf(const Workload& workload);

// In doublings, summed over the sizes.
double ShapeDistance(Settings ours, const Settings& theirs);

// Such as "K=8 M=4", and back.
std::string SettingsText(const Settings& settings);
Settings ParseSettings(const std::string& text);

// Lists the entry, whose workload is stored already.
void IndexEntry(sql::Connection& connection, const Key& key);

// The workloads of at most `limit` entries of the family with the key's hardware and timing, the nearest
// first.
std::vector<std::string> FindNeighbours(sql::Connection& connection, const Key& key,
                                        const std::string& family, const Settings& settings, size_t limit);

}  // namespace hone
