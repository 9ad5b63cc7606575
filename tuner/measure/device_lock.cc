#include "tuner/measure/device_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "runtime/hardware.h"

namespace hone {
namespace {

constexpr auto kRetryInterval = std::chrono::milliseconds(10);

}  // namespace

DeviceLock::DeviceLock(const std::vector<LockedFolder>& folders, const std::function<bool()>& keep_waiting) {
  const auto lock = [&](const std::filesystem::path& folder, int kind) {
    FileDescriptor file(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
    while (held_ && flock(file.get(), kind | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      held_ = keep_waiting();
      std::this_thread::sleep_for(kRetryInterval);
    }
    return file;
  };
  for (const auto& [folder, shared] : folders) {
    // Whoever waits holds the turnstile, so the last holder cannot take the device straight back.
    const FileDescriptor turnstile =
        lock(folder / (std::filesystem::exists(folder / "topology") ? "topology" : "power"), LOCK_EX);
    locks_.push_back(lock(folder, shared ? LOCK_SH : LOCK_EX));
  }
  if (!held_) locks_.clear();
}

std::vector<LockedFolder> FoldersToLock(const Target& target) {
  const bool on_card = target.kind == DeviceKind::kCuda;
  std::vector<LockedFolder> folders;
  std::string bus = target.hardware.gpu_bus;
  std::ranges::transform(bus, bus.begin(), [](unsigned char c) { return std::tolower(c); });
  if (on_card) folders.push_back({"/sys/bus/pci/devices/" + bus});
  for (const int cpu : AllowedCpus())
    folders.push_back({fmt::format("/sys/devices/system/cpu/cpu{}", cpu), on_card});
  return folders;
}

}  // namespace hone
