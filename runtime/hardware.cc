#include "runtime/hardware.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "jit/machine.h"
#include "runtime/gpu/cuda_gpu.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// The leading whole numbers of a file, which is allowed not to exist.
std::vector<int64_t> ReadNumbers(const fs::path& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number;) numbers.push_back(number);
  return numbers;
}

// The process's cgroups for `controller`, and their ancestors: a limit on any of them applies.
std::vector<fs::path> CgroupFolders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = Split(line, ':');
    if (fields.size() < 3 ||
        (!fields[1].empty() && std::ranges::count(Split(fields[1], ','), controller) == 0))
      continue;
    fs::path folder = root / "sys/fs/cgroup" / (fields[1].empty() ? "" : controller);
    folders.push_back(folder);
    for (const fs::path& part :
         fs::path(line.substr(fields[0].size() + fields[1].size() + 2)).relative_path()) {
      folders.push_back(folder /= part);
    }
  }
  return folders;
}

int64_t CpuQuota(const fs::path& root) {
  int64_t cpus = INT32_MAX;
  for (const fs::path& folder : CgroupFolders(root, "cpu")) {
    std::vector<int64_t> quota = ReadNumbers(folder / "cpu.max");
    for (const char* name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"})
      std::ranges::copy(ReadNumbers(folder / name), std::back_inserter(quota));
    if (quota.size() == 2 && quota[0] > 0 && quota[1] > 0)
      cpus = std::min(cpus, std::max<int64_t>(quota[0] / quota[1], 1));
  }
  return cpus;
}

void ReadCaches(const fs::path& cpu_folder, Hardware& hardware) {
  for (int index = 0;; ++index) {
    const fs::path cache = cpu_folder / fmt::format("cache/index{}", index);
    const std::vector<int64_t> level = ReadNumbers(cache / "level");
    const std::vector<int64_t> kibibytes = ReadNumbers(cache / "size");
    if (level.empty() || kibibytes.empty()) return;
    std::string type;
    std::ifstream(cache / "type") >> type;
    if (type == "Instruction" || kibibytes[0] <= 0) continue;
    if (level[0] == 1) hardware.l1_bytes = kibibytes[0] << 10;
    if (level[0] == 2) hardware.l2_bytes = kibibytes[0] << 10;
    if (level[0] == 3) hardware.l3_bytes = kibibytes[0] << 10;
  }
}

// Without the clock rate that some names end in.
std::string ModelName(const fs::path& root) {
  std::ifstream info(root / "proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos)
      return line.substr(colon + 2, line.find(" @") - colon - 2);
  }
  return "";
}

}  // namespace

Hardware DescribeHardware(const fs::path& root, const std::vector<int>& allowed_cpus) {
  jit::Machine machine = jit::HostMachine();
  Hardware hardware{.architecture = Split(machine.triple, '-')[0],
                    .cpu = std::move(machine.cpu),
                    .model = ModelName(root),
                    .features = std::move(machine.features),
                    .absent = std::move(machine.absent),
                    .usable_cpus = static_cast<int>(std::min<int64_t>(Count(allowed_cpus), CpuQuota(root)))};
  ReadCaches(root / fmt::format("sys/devices/system/cpu/cpu{}", allowed_cpus[0]), hardware);
  return hardware;
}

int64_t UsableMemoryBytes(const fs::path& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const fs::path& folder : CgroupFolders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      for (const int64_t limit : ReadNumbers(folder / name)) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

void RequireMemory(double bytes, std::string_view purpose) {
  static const auto usable = static_cast<double>(UsableMemoryBytes());
  if (bytes > usable)
    Fail("{} needs {:.1f} GiB of memory, and {:.1f} GiB is all there is", purpose, bytes / 0x1p30,
         usable / 0x1p30);
}

const Hardware& HostHardware() {
  static const Hardware hardware = DescribeHardware("/", AllowedCpus());
  return hardware;
}

Target HostTarget(std::string_view text) {
  Target target = ResolveTarget(text, HostHardware());
  if (target.kind == DeviceKind::kCuda) DescribeCudaDevice(target.device, target.hardware);
  return target;
}

}  // namespace hone
