#pragma once

#include "runtime/gpu/gpu.h"

namespace hone {

// Device memory between two guard zones of poison: a stray write changes the poison, and a stray read brings
// it into the result.
class GuardedDeviceBuffer {
 public:
  // Makes it `bytes` long, and fills it and its guards.
  void Poison(Gpu& gpu, int64_t bytes, uint8_t poison);
  bool GuardsHold(Gpu& gpu, uint8_t poison) const;

  bool allocated() const { return memory_ != nullptr; }
  char* data() const;

 private:
  DeviceMemory memory_;
  int64_t capacity_ = -1;
  int64_t bytes_ = 0;
};

}  // namespace hone
