#include "tuner/measure/device_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <chrono>
#include <thread>

#include "runtime/hardware.h"

namespace hone {
namespace {

constexpr auto kRetryInterval = std::chrono::milliseconds(10);

}  // namespace

DeviceLock::DeviceLock(const std::vector<std::filesystem::path>& folders,
                       const std::function<bool()>& keep_waiting) {
  const auto lock = [&](const std::filesystem::path& folder) {
    FileDescriptor file(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
    while (held_ && flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      held_ = keep_waiting();
      std::this_thread::sleep_for(kRetryInterval);
    }
    return file;
  };
  for (const std::filesystem::path& folder : folders) {
    // Whoever waits holds the turnstile, so the last holder cannot take the device straight back.
    const FileDescriptor turnstile = lock(folder / "topology");
    locks_.push_back(lock(folder));
  }
  if (!held_) locks_.clear();
}

std::vector<std::filesystem::path> CpuLockFolders() {
  std::vector<std::filesystem::path> folders;
  for (const int cpu : AllowedCpus()) folders.emplace_back(fmt::format("/sys/devices/system/cpu/cpu{}", cpu));
  return folders;
}

}  // namespace hone
