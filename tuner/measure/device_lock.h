#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "results/files.h"
#include "search_spaces/target.h"

namespace hone {

struct LockedFolder {
  std::filesystem::path path;
  bool shared = false;  // among those that only compile there
};

// Lets tuners that share a device take turns, whoever runs them, by locking its folders in sysfs: those
// exist already, and anyone may open them. A folder that is missing is not locked.
class DeviceLock {
 public:
  // Waits for its turn, for as long as `keep_waiting` says. `folders` come in the same order for everyone.
  DeviceLock(const std::vector<LockedFolder>& folders, const std::function<bool()>& keep_waiting);

  bool held() const { return held_; }

 private:
  std::vector<FileDescriptor> locks_;
  bool held_ = true;
};

// One for each CPU that this process may use, so that tuners on separate CPUs run side by side, and
// one for the target's GPU.
std::vector<LockedFolder> FoldersToLock(const Target& target);

}  // namespace hone
