#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "search_spaces/instruction_set.h"

namespace hone {

struct GpuHardware {
  std::string name;
  int arch = 0;  // 90 for sm_90; 0 if there is no GPU
  int multiprocessors = 0;
  int64_t shared_bytes = 0;  // the most that one block may have
  int64_t l2_bytes = 0;
};

// A machine, as data. It holds nothing that varies between like machines, such as a name or a clock rate.
struct Hardware {
  std::string architecture;           // "x86_64" or "aarch64"
  std::string cpu;                    // LLVM's name for the core, such as "znver4"
  std::string model;                  // the vendor's name for the processor
  std::vector<std::string> features;  // LLVM's names, sorted: those present
  std::vector<std::string> absent;    // and those known to be missing, which `cpu` might imply
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 1 << 20;
  int64_t l3_bytes = 0;
  int usable_cpus = 1;  // after affinity and container quotas
  GpuHardware gpu;      // the one that the target names
  std::string gpu_bus;  // its PCI address, which is no part of any identity
};

enum class CacheMode : uint8_t { kWarm, kCold };

enum class DeviceKind : uint8_t { kCpu, kCuda, kEmulator };

// Hardware and how to use it.
struct Target {
  DeviceKind kind = DeviceKind::kCpu;
  int device = -1;    // which CUDA device; -1 for that of the caller's context, or else the first
  Hardware hardware;  // less the features that `isa` excludes
  const InstructionSet* isa = nullptr;
  int threads = 1;
  CacheMode cache = CacheMode::kWarm;

  bool IsGpu() const { return kind != DeviceKind::kCpu; }
};

// Reads "cpu,threads=1,isa=avx2,cache=cold", "cuda,device=1" or "emulator,arch=sm_90"; empty text means
// "cpu". For "cuda" the hardware's GPU is taken as given. Throws Error.
Target ResolveTarget(std::string_view text, Hardware hardware);

// The text that resolves to `target` on the same hardware, with every default spelled out but a warm cache.
std::string ToString(const Target& target);

// What must agree for one machine's times to hold on another, as JSON.
std::string HardwareIdentity(const Target& target);

struct HardwareDifference {
  double distance =
      0;             // how unlike their best schedules are expected to be; infinite for two kinds of device
  std::string text;  // such as "threads 8, not 2", of the second from the first
};
// Of two identities, of which the second may be any text.
HardwareDifference CompareHardware(const std::string& own, const std::string& other);

// Names how times are taken. Times taken in different ways are never compared.
std::string TimingIdentity(const Target& target);

}  // namespace hone
