#include "tuner/measure/guarded_device_buffer.h"

#include <algorithm>

namespace hone {
namespace {

constexpr int64_t kGuardBytes = 64 << 10;

}  // namespace

char* GuardedDeviceBuffer::data() const { return memory_.get() + kGuardBytes; }

void GuardedDeviceBuffer::Poison(Gpu& gpu, int64_t bytes, uint8_t poison) {
  if (capacity_ < bytes) {
    memory_.reset();
    capacity_ = -1;
    memory_ = gpu.Allocate(bytes + 2 * kGuardBytes);
    capacity_ = bytes;
  }
  bytes_ = bytes;
  gpu.Fill(memory_.get(), poison, bytes + 2 * kGuardBytes, nullptr);
}

bool GuardedDeviceBuffer::GuardsHold(Gpu& gpu, uint8_t poison) const {
  std::vector<uint8_t> guards(2 * kGuardBytes);
  gpu.Copy(guards.data(), memory_.get(), kGuardBytes, nullptr);
  gpu.Copy(guards.data() + kGuardBytes, data() + bytes_, kGuardBytes, nullptr);
  gpu.Wait(nullptr);
  return std::ranges::count(guards, poison) == std::ssize(guards);
}

}  // namespace hone
