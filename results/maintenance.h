// What makes a database smaller: for shipping, or in place.
#pragma once

#include "results/database.h"

namespace hone {

struct Publication {
  int64_t entries = 0;
  std::string checksum;
};

// Writes each entry's champion, the marks and the rulings to a read-only file that replaces `path`
// atomically, and takes over that file's rulings. It has no other trials, and no kernel sources, reasons or
// folders. Throws Error if `path` is not a published file, or, unless `force`, has an entry, a pin or a ban
// that the new one would lack.
Publication Publish(Database& database, const std::string& path, bool force);

struct Pruned {
  int64_t trials = 0;
  int64_t champions = 0;
};

// Deletes trials made before `before`, in Unix seconds, but for rulings; and the champions confirmed before
// then, but for the one that counts and the latest confirmation of each entry's last `kept_schedules`
// schedules that are not convicted.
Pruned Prune(Database& database, double before, int64_t kept_schedules);

}  // namespace hone
