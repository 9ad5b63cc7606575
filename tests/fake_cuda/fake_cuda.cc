// A stand-in for NVIDIA's driver, with its rules on contexts, forks, capture and sticky errors, and a
// simulated clock. It cannot run PTX: every kernel computes y = 2 * x over 1,000 floats, and a comment
// "// fake KIND:NUMBER" in the PTX makes it take NUMBER ns ("takes"), fault ("illegal") or write past y
// ("overruns").
//
// HONE_FAKE_CUDA is "stub", "no_device", "old", or "breaks:FILE": a fault then breaks the device for good.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr double kLaunchNs = 5000;
constexpr double kEventResolutionNs = 500;
constexpr int kIllegalAddress = 700;

using Work = std::vector<std::function<void()>>;
using Address = char*;

struct Stream {
  bool capturing = false;
  Work captured;
};

struct Kernel {
  std::string ptx;
  unsigned shared_limit = 48 << 10;
  std::string variable = std::string(64, 0);
};

pid_t owner = 0;
int sticky_error = 0;
int primary_context = 0;
double host_ns = 0;
double device_ns = 0;
thread_local std::vector<void*> contexts;
void* last_context = nullptr;
void* last_stream = nullptr;

std::string Mode() {
  const char* mode = std::getenv("HONE_FAKE_CUDA");
  return mode != nullptr ? mode : "";
}

int Status() {
  if (owner != getpid()) return 3;
  return contexts.empty() ? 201 : sticky_error;
}

int Enqueue(Stream* stream, const std::function<void()>& work) {
  if (Status() != 0) return Status();
  if (stream != nullptr && stream->capturing) {
    stream->captured.push_back(work);
    return 0;
  }
  device_ns = std::max(device_ns, host_ns += kLaunchNs);
  work();
  return 0;
}

void Execute(const std::string& ptx, float* y, const float* x) {
  const std::string marker = Mode().starts_with("breaks:") ? Mode().substr(7) : "";
  if (ptx.find("// fake illegal") != std::string::npos || std::ifstream(marker)) {
    sticky_error = kIllegalAddress;
    std::ofstream(marker) << "broken";
    return;
  }
  for (int i = 0; i < 1000; ++i) y[i] = 2 * x[i];
  if (ptx.find("// fake overruns") != std::string::npos) y[1000] = 0;
  const size_t takes = ptx.find("// fake takes:");
  device_ns += takes != std::string::npos ? std::stod(ptx.substr(takes + 14)) : 3000;
}

int Launch(Kernel* kernel, unsigned blocks, unsigned /*y*/, unsigned /*z*/, unsigned threads, unsigned /*y*/,
           unsigned /*z*/, unsigned shared, Stream* stream, void** parameters, void** /*extra*/) {
  if (blocks == 0 || threads > 1024 || shared > kernel->shared_limit) return 1;
  last_context = contexts.empty() ? nullptr : contexts.back();
  last_stream = stream;
  return Enqueue(stream, [kernel, y = *static_cast<float**>(parameters[0]),
                          x = *static_cast<float**>(parameters[1])] { Execute(kernel->ptx, y, x); });
}

int Allocate(Address* address, size_t bytes) {
  *address = static_cast<char*>(std::aligned_alloc(256, (bytes + 255) / 256 * 256));
  return Status();
}

template <typename Object>
int Create(Object** object) {
  *object = new Object();
  return Status();
}

template <typename Object>
int Destroy(Object* object) {
  delete object;
  return Status();
}

template <typename Value>
int Give(Value* place, Value value) {
  *place = value;
  return 0;
}

int GiveText(char* place, int size, const char* text) {
  std::strncpy(place, text, size);
  return 0;
}

const std::map<std::string, void*>& Functions() {
  const auto entry = [](auto function) { return reinterpret_cast<void*>(+function); };
  static const std::map<int, int> attributes = {{16, 132}, {38, 1 << 20}, {75, 9}, {76, 0}, {97, 227 << 10}};
  static const std::map<std::string, void*> functions = {
      {"cuGetErrorName", entry([](int code, const char** name) {
         return Give<const char*>(name, code == kIllegalAddress ? "CUDA_ERROR_ILLEGAL_ADDRESS" : nullptr);
       })},
      {"cuDeviceGetCount", entry([](int* count) { return Give(count, 1); })},
      {"cuDeviceGet", entry([](int* device, int ordinal) { return Give(device, ordinal); })},
      {"cuDeviceGetName", entry([](char* name, int size, int) { return GiveText(name, size, "Fake GPU"); })},
      {"cuDeviceGetPCIBusId",
       entry([](char* name, int size, int) { return GiveText(name, size, "FFFF:00:00.0"); })},
      {"cuDeviceGetAttribute",
       entry([](int* value, int which, int) { return Give(value, attributes.at(which)); })},
      {"cuDevicePrimaryCtxRetain",
       entry([](void** context, int) { return Give<void*>(context, &primary_context); })},
      {"cuCtxGetCurrent",
       entry([](void** context) { return Give(context, contexts.empty() ? nullptr : contexts.back()); })},
      {"cuCtxGetDevice", entry([](int* device) { return Give(device, 0); })},
      {"cuCtxPushCurrent", entry([](void* context) { return Give(&contexts.emplace_back(), context); })},
      {"cuCtxPopCurrent", entry([](void**) {
         contexts.pop_back();
         return 0;
       })},
      {"cuLinkCreate", entry([](unsigned, int*, void**, std::string** link) { return Create(link); })},
      {"cuLinkAddData",
       entry([](std::string* link, int, const char* ptx, size_t, const char*, unsigned, int*, void**) {
         *link = ptx;
         return Mode() == "old" ? 222 : Status();
       })},
      {"cuLinkComplete",
       entry([](std::string* link, char** binary, size_t*) { return Give(binary, link->data()); })},
      {"cuLinkDestroy", entry(Destroy<std::string>)},
      {"cuModuleLoadData", entry([](Kernel** module, const char* binary) {
         *module = new Kernel{binary};
         return Status();
       })},
      {"cuModuleUnload", entry(Destroy<Kernel>)},
      {"cuModuleGetFunction", entry([](Kernel** kernel, Kernel* module, const char* name) {
         return module->ptx.find(name) == std::string::npos ? 500 : Give(kernel, module);
       })},
      {"cuModuleGetGlobal", entry([](Address* address, size_t* bytes, Kernel* module, const char* name) {
         *bytes = module->variable.size();
         return module->ptx.find(name) == std::string::npos ? 500 : Give(address, module->variable.data());
       })},
      {"cuFuncSetAttribute",
       entry([](Kernel* kernel, int, unsigned bytes) { return Give(&kernel->shared_limit, bytes); })},
      {"cuLaunchKernel", entry(Launch)},
      {"cuMemAlloc", entry(Allocate)},
      {"cuMemFree", entry([](Address address) {
         std::free(address);
         return Status();
       })},
      {"cuMemPoolCreate", entry([](int** pool, const void*) { return Create(pool); })},
      {"cuMemPoolSetAttribute", entry([](int*, int, void*) { return 0; })},
      {"cuMemPoolDestroy", entry(Destroy<int>)},
      {"cuMemAllocFromPoolAsync",
       entry([](Address* address, size_t bytes, int*, Stream*) { return Allocate(address, bytes); })},
      {"cuMemFreeAsync", entry([](Address address, Stream* stream) {
         return Enqueue(stream, [address] { std::free(address); });
       })},
      {"cuMemcpyAsync", entry([](Address to, Address from, size_t bytes, Stream* stream) {
         return Enqueue(stream, [=] {
           std::memcpy(to, from, bytes);
           device_ns += 1000;
         });
       })},
      {"cuMemsetD8Async", entry([](Address to, unsigned char byte, size_t bytes, Stream* stream) {
         return Enqueue(stream, [=] {
           std::memset(to, byte, bytes);
           device_ns += 50'000;
         });
       })},
      {"cuStreamCreate", entry([](Stream** stream, unsigned) { return Create(stream); })},
      {"cuStreamDestroy", entry(Destroy<Stream>)},
      {"cuStreamSynchronize", entry([](Stream* stream) {
         host_ns = device_ns;
         return stream != nullptr && stream->capturing ? 900 : Status();
       })},
      {"cuStreamBeginCapture", entry([](Stream* stream, int) { return Give(&stream->capturing, true); })},
      {"cuStreamEndCapture", entry([](Stream* stream, Work** graph) {
         *graph = new Work(std::move(stream->captured));
         *stream = {};
         return Status();
       })},
      {"cuGraphInstantiateWithFlags",
       entry([](Work** replay, Work* graph, unsigned long long) { return Give(replay, new Work(*graph)); })},
      {"cuGraphLaunch", entry([](Work* replay, Stream* stream) {
         return Enqueue(stream, [replay] {
           for (const auto& work : *replay) work();
         });
       })},
      {"cuGraphExecDestroy", entry(Destroy<Work>)},
      {"cuGraphDestroy", entry(Destroy<Work>)},
      {"cuEventCreate", entry([](double** event, unsigned) { return Create(event); })},
      {"cuEventDestroy", entry(Destroy<double>)},
      {"cuEventRecord", entry([](double* event, Stream*) {
         return Give(event,
                     std::round(std::max(device_ns, host_ns) / kEventResolutionNs) * kEventResolutionNs);
       })},
      {"cuEventElapsedTime", entry([](float* milliseconds, const double* start, const double* stop) {
         return Give(milliseconds, static_cast<float>((*stop - *start) / 1e6));
       })},
  };
  return functions;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int cuInit(unsigned /*flags*/) {
  if (Mode() == "stub" || Mode() == "no_device") return Mode() == "stub" ? 34 : 100;
  if (owner == 0) owner = getpid();
  return owner == getpid() ? 0 : 3;
}

extern "C" int cuGetProcAddress(const char* name, void** function, int /*version*/,
                                unsigned long long /*flags*/) {
  if (std::string(name) == "cuInit") return Give(function, reinterpret_cast<void*>(&cuInit));
  return Functions().contains(name) ? Give(function, Functions().at(name)) : 500;
}

// NVRTC looks for the driver's cache of compiled code.
extern "C" int cuGetExportTable(const void** /*table*/, const void* /*id*/) { return 500; }
extern "C" int cuDriverGetVersion(int* version) { return Give(version, 11080); }
// NOLINTEND(readability-identifier-naming)

extern "C" void FakeLastLaunch(void** context, void** stream) {
  *context = last_context;
  *stream = last_stream;
}
