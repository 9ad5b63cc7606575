#include "runtime/core/affinity.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

namespace hone {
namespace {

// Twice what Linux can be built for. A cpu_set_t holds only 1024, and a larger machine refuses one.
constexpr int kMostCpus = 1 << 14;
using Mask = std::bitset<kMostCpus>;
static_assert(sizeof(Mask) * CHAR_BIT == kMostCpus, "a Mask is passed to the system as an array of words");

// 0 is the calling thread. Empty if the thread has ended.
Mask MaskOf(pid_t thread) {
  Mask mask;
  sched_getaffinity(thread, sizeof mask, reinterpret_cast<cpu_set_t*>(&mask));
  return mask;
}

bool SetOwnMask(const Mask& mask) {
  return sched_setaffinity(0, sizeof mask, reinterpret_cast<const cpu_set_t*>(&mask)) == 0;
}

Mask MaskOf(const std::vector<int>& cpus) {
  Mask mask;
  for (const int cpu : cpus) {
    if (cpu >= 0 && cpu < kMostCpus) mask.set(cpu);
  }
  return mask;
}

// Gives the calling thread another mask for a while, if the system allows.
class BorrowedMask {
 public:
  explicit BorrowedMask(const Mask& mask) : changed_(mask != own_ && SetOwnMask(mask)) {}
  BorrowedMask(const BorrowedMask&) = delete;
  BorrowedMask& operator=(const BorrowedMask&) = delete;
  ~BorrowedMask() {
    if (changed_) SetOwnMask(own_);
  }

 private:
  const Mask own_ = MaskOf(0);
  const bool changed_;
};

// What the process had before the program could pin a thread.
class FirstMask {
 public:
  Mask Get() const { return at_fork_.any() && MaskOf(getpid()) != at_fork_ ? Mask() : at_load_; }

  void BeforeFork() const { inherited = Get(); }
  void InChild() {
    at_load_ = inherited;
    at_fork_ = MaskOf(0);
  }

 private:
  static inline thread_local Mask inherited;

  Mask at_load_ = MaskOf(0);
  Mask at_fork_;  // empty unless this is the child of a fork
};

FirstMask first_mask;
[[maybe_unused]] const int follows_forks =
    pthread_atfork([] { first_mask.BeforeFork(); }, nullptr, [] { first_mask.InChild(); });

Mask MasksOfAllThreads() {
  Mask mask;
  std::error_code error;
  for (std::filesystem::directory_iterator thread("/proc/self/task", error), end; thread != end;
       thread.increment(error)) {
    mask |= MaskOf(static_cast<pid_t>(std::strtol(thread->path().filename().c_str(), nullptr, 10)));
  }
  return mask;
}

// The files of those that are loaded. Wheels bring their own, under names such as libgomp-a34b3233.so.1.
std::set<std::string> OpenMpRuntimes() {
  std::set<std::string> files;
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    const std::string name = line.substr(line.rfind('/') + 1);
    if (name.starts_with("libgomp") || name.starts_with("libomp") || name.starts_with("libiomp"))
      files.insert(line.substr(line.find('/')));
  }
  return files;
}

// When told to bind its threads, an OpenMP runtime divides the process's CPUs into places, and pins the main
// thread to the first. GNU's does so as it is loaded, which may be before hone is.
Mask OpenMpPlaces() {
  constexpr std::array kBindingVariables = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                            "KMP_AFFINITY"};
  Mask mask;
  if (std::ranges::none_of(kBindingVariables, [](const char* name) { return std::getenv(name) != nullptr; }))
    return mask;
  for (const std::string& file : OpenMpRuntimes()) {
    void* runtime = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (runtime == nullptr) continue;
    const auto count_places = reinterpret_cast<int (*)()>(dlsym(runtime, "omp_get_num_places"));
    const auto count_cpus = reinterpret_cast<int (*)(int)>(dlsym(runtime, "omp_get_place_num_procs"));
    const auto list_cpus = reinterpret_cast<void (*)(int, int*)>(dlsym(runtime, "omp_get_place_proc_ids"));
    const bool has_places = count_places != nullptr && count_cpus != nullptr && list_cpus != nullptr;
    for (int place = 0; has_places && place < count_places(); ++place) {
      std::vector<int> cpus(count_cpus(place));
      list_cpus(place, cpus.data());
      mask |= MaskOf(cpus);
    }
    dlclose(runtime);
  }
  return mask;
}

Mask ProcessMask() {
  const Mask own = MaskOf(0);
  if (static_cast<int64_t>(own.count()) == sysconf(_SC_NPROCESSORS_ONLN)) return own;
  // The system cuts a mask down to the CPUs that are online and in the cpuset, which may have shrunk.
  const BorrowedMask widest(own | first_mask.Get() | MasksOfAllThreads() | OpenMpPlaces());
  return MaskOf(0);
}

}  // namespace

std::vector<int> AllowedCpus() {
  const Mask mask = ProcessMask();
  std::vector<int> cpus;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (mask[cpu]) cpus.push_back(cpu);
  }
  if (cpus.empty()) cpus.push_back(0);
  return cpus;
}

void RunOn(const std::vector<int>& cpus, const std::function<void()>& body) {
  const BorrowedMask borrowed(MaskOf(cpus));
  body();
}

void LeaveCpu(int cpu) {
  if (cpu < 0 || sched_getcpu() != cpu) return;
  const Mask others = MaskOf(0).reset(cpu);
  if (others.none()) return;
  const BorrowedMask moved(others);
}

}  // namespace hone
