#include "runtime/gpu/cuda_gpu.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "runtime/gpu/cuda_api.h"

namespace hone {
namespace {

using cuda::Check;
using cuda::Driver;
using cuda::Handle;

constexpr int kOldestArch = 80;
// More than this much shared memory needs an opt-in.
constexpr int64_t kDefaultSharedBytes = 48 << 10;

cuda::Pointer Address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
char* Memory(cuda::Pointer address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The calling thread's context, and its device; null if it has none.
std::pair<Handle, int> CurrentContext() {
  Handle context = nullptr;
  int device = 0;
  Check(Driver().CtxGetCurrent(&context), "find the current CUDA context");
  if (context != nullptr) Check(Driver().CtxGetDevice(&device), "find the current CUDA device");
  return {context, device};
}

int FindDevice(int ordinal) {
  int count = 0;
  Check(Driver().DeviceGetCount(&count), "count CUDA devices");
  if (std::max(ordinal, 0) >= count)
    Fail("there is no CUDA device {}; the driver finds {}", std::max(ordinal, 0), count);
  auto [context, device] = CurrentContext();
  if (ordinal >= 0 || context == nullptr)
    Check(Driver().DeviceGet(&device, std::max(ordinal, 0)), "find the CUDA device");
  return device;
}

// Makes a context current for a while, and leaves the caller's as it was.
class Entered {
 public:
  explicit Entered(Handle context) {
    Handle current = nullptr;
    Driver().CtxGetCurrent(&current);
    pushed_ = current != context && Driver().CtxPushCurrent(context) == 0;
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered() {
    Handle popped = nullptr;
    if (pushed_) Driver().CtxPopCurrent(&popped);
  }

 private:
  bool pushed_;
};

// `create` fills in a handle, which `destroy` frees in its context when the last owner goes.
template <typename Create>
std::shared_ptr<void> Own(Handle context, cuda::Result (*destroy)(Handle), std::string_view doing,
                          const Create& create) {
  const Entered entered(context);
  Handle handle = nullptr;
  Check(create(&handle), doing);
  return {handle, [context, destroy](Handle owned) {
            const Entered again(context);
            destroy(owned);
          }};
}

class CudaProgram : public GpuProgram {
 public:
  CudaProgram(Handle context, const KernelCode& code) : context_(context), shared_bytes_(code.shared_bytes) {
    if (shared_bytes_.empty()) return;
    // The linker compiles PTX without holding the context's lock, so several threads can at once.
    std::string log(2048, '\0');
    std::array<int, 2> options = {cuda::kJitErrorLogBuffer, cuda::kJitErrorLogBufferSizeBytes};
    std::array<void*, 2> values = {log.data(), Memory(log.size() - 1)};
    const Entered entered(context);
    const auto link = Own(context, Driver().LinkDestroy, "start compiling PTX", [&](Handle* made) {
      return Driver().LinkCreate(options.size(), options.data(), values.data(), made);
    });
    std::string ptx = code.ptx;
    void* binary = nullptr;
    size_t binary_bytes = 0;
    cuda::Result result = Driver().LinkAddData(link.get(), cuda::kJitInputPtx, ptx.data(), ptx.size() + 1,
                                               "hone.ptx", 0, nullptr, nullptr);
    if (result == 0) result = Driver().LinkComplete(link.get(), &binary, &binary_bytes);
    Check(result, "compile PTX " + log.substr(0, log.find('\0')));
    module_ = Own(context, Driver().ModuleUnload, "load a module",
                  [&](Handle* made) { return Driver().ModuleLoadData(made, binary); });

    for (const int64_t bytes : shared_bytes_) {
      const std::string name =
          code.kernel_name.empty() ? kGpuKernelPrefix + std::to_string(kernels_.size()) : code.kernel_name;
      Check(Driver().ModuleGetFunction(&kernels_.emplace_back(), module_.get(), name.c_str()),
            "find a kernel");
      Reserve(kernels_.back(), bytes);
    }
  }

  void Launch(const GpuLaunch& launch) const override {
    const Entered entered(context_);
    const auto& [blocks, threads, extra_bytes] = launch.shape;
    const int64_t bytes = shared_bytes_[launch.kernel] + extra_bytes;
    if (extra_bytes > 0) Reserve(kernels_[launch.kernel], bytes);
    Check(Driver().LaunchKernel(kernels_[launch.kernel], blocks[0], blocks[1], blocks[2], threads[0],
                                threads[1], threads[2], bytes, launch.stream, launch.parameters, nullptr),
          "launch a kernel");
  }

  std::span<char> FindVariable(const std::string& name) const override {
    const Entered entered(context_);
    cuda::Pointer address = 0;
    size_t bytes = 0;
    Check(Driver().ModuleGetGlobal(&address, &bytes, module_.get(), name.c_str()),
          "find the kernel's variable " + name);
    return {Memory(address), bytes};
  }

 private:
  static void Reserve(Handle kernel, int64_t bytes) {
    if (bytes <= kDefaultSharedBytes) return;
    Check(Driver().FuncSetAttribute(kernel, cuda::kMaxDynamicSharedSizeBytes, static_cast<int>(bytes)),
          "reserve shared memory");
  }

  Handle context_;

  std::vector<int64_t> shared_bytes_;
  std::shared_ptr<void> module_;
  std::vector<Handle> kernels_;
};

class CudaGpu : public Gpu {
 public:
  CudaGpu(Handle context, int device) : context_(context) {
    // A pool of hone's own keeps its memory across synchronisations, which the default pool does not.
    const cuda::PoolProperties properties{.device = device};
    pool_ = Own(context, Driver().MemPoolDestroy, "create a memory pool",
                [&](Handle* made) { return Driver().MemPoolCreate(made, &properties); });
    uint64_t keep_all = UINT64_MAX;
    Check(Driver().MemPoolSetAttribute(pool_.get(), cuda::kPoolReleaseThreshold, &keep_all),
          "set up a memory pool");
  }

  std::unique_ptr<GpuProgram> Load(const KernelCode& code) override {
    return std::make_unique<CudaProgram>(context_, code);
  }

  DeviceMemory Allocate(int64_t bytes) override {
    cuda::Pointer address = 0;
    Call("allocate device memory", Driver().MemAlloc, &address, std::max<int64_t>(bytes, 1));
    return {Memory(address), [this](char* memory) { TryCall(Driver().MemFree, Address(memory)); }};
  }

  DeviceMemory AllocateInOrder(int64_t bytes, Stream stream) override {
    cuda::Pointer address = 0;
    Call("allocate device memory", Driver().MemAllocFromPoolAsync, &address, std::max<int64_t>(bytes, 1),
         pool_.get(), stream);
    return {Memory(address),
            [this, stream](char* memory) { TryCall(Driver().MemFreeAsync, Address(memory), stream); }};
  }

  void Copy(void* to, const void* from, int64_t bytes, Stream stream) override {
    if (bytes > 0) Call("copy", Driver().MemcpyAsync, Address(to), Address(from), bytes, stream);
  }

  void Fill(void* to, uint8_t byte, int64_t bytes, Stream stream) override {
    if (bytes > 0) Call("fill device memory", Driver().MemsetD8Async, Address(to), byte, bytes, stream);
  }

  void Wait(Stream stream) override { Call("finish the device's work", Driver().StreamSynchronize, stream); }

  std::function<double()> RecordNs(Enqueue work, Enqueue before) override {
    const auto stream = Own(context_, Driver().StreamDestroy, "create a stream", [](Handle* made) {
      return Driver().StreamCreate(made, cuda::kStreamNonBlocking);
    });
    const auto graph = Own(context_, Driver().GraphDestroy, "capture a graph", [&](Handle* made) {
      Check(Driver().StreamBeginCapture(stream.get(), cuda::kCaptureModeThreadLocal), "capture a graph");
      work(stream.get());
      return Driver().StreamEndCapture(stream.get(), made);
    });
    const auto replay = Own(context_, Driver().GraphExecDestroy, "prepare a graph", [&](Handle* made) {
      return Driver().GraphInstantiateWithFlags(made, graph.get(), 0);
    });
    const auto event = [&] {
      return Own(context_, Driver().EventDestroy, "create an event",
                 [](Handle* made) { return Driver().EventCreate(made, 0); });
    };
    return [this, stream, replay, before = std::move(before), start = event(), stop = event()] {
      before(stream.get());
      Call("record an event", Driver().EventRecord, start.get(), stream.get());
      Call("launch a graph", Driver().GraphLaunch, replay.get(), stream.get());
      Call("record an event", Driver().EventRecord, stop.get(), stream.get());
      Wait(stream.get());
      float milliseconds = 0;
      Call("read a time", Driver().EventElapsedTime, &milliseconds, start.get(), stop.get());
      return milliseconds * 1e6;
    };
  }

 private:
  template <typename Function, typename... Arguments>
  cuda::Result TryCall(Function* function, Arguments... arguments) const {
    const Entered entered(context_);
    return function(arguments...);
  }

  template <typename Function, typename... Arguments>
  void Call(std::string_view doing, Function* function, Arguments... arguments) const {
    Check(TryCall(function, arguments...), doing);
  }

  Handle context_;
  std::shared_ptr<void> pool_;
};

}  // namespace

void DescribeCudaDevice(int device, Hardware& hardware) {
  const int found = FindDevice(device);
  const auto attribute = [&](int which) {
    int value = 0;
    Check(Driver().DeviceGetAttribute(&value, which, found), "query the CUDA device");
    return value;
  };
  const auto text = [&](cuda::Result (*query)(char*, int, int)) {
    std::array<char, 256> buffer{};
    Check(query(buffer.data(), buffer.size() - 1, found), "query the CUDA device");
    return std::string(buffer.data());
  };
  hardware.gpu = {text(Driver().DeviceGetName),
                  10 * attribute(cuda::kComputeCapabilityMajor) + attribute(cuda::kComputeCapabilityMinor),
                  attribute(cuda::kMultiprocessorCount), attribute(cuda::kMaxSharedMemoryPerBlockOptIn),
                  attribute(cuda::kL2CacheSize)};
  hardware.gpu_bus = text(Driver().DeviceGetPCIBusId);
  if (hardware.gpu.arch < kOldestArch)
    Fail("{} is sm_{}; hone needs sm_{} or later", hardware.gpu.name, hardware.gpu.arch, kOldestArch);
}

std::shared_ptr<Gpu> OpenCudaDevice(int device) {
  const int found = FindDevice(device);
  auto [context, current_device] = CurrentContext();
  // The primary context is kept for the life of the process, as the CUDA runtime keeps it.
  if (context == nullptr || current_device != found)
    Check(Driver().DevicePrimaryCtxRetain(&context, found), "open the CUDA device");

  // Kernels of one context share a pool.
  static std::mutex mutex;
  static auto* const opened = new std::map<Handle, std::weak_ptr<Gpu>>;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Gpu> gpu = (*opened)[context].lock();
  if (!gpu) (*opened)[context] = gpu = std::make_shared<CudaGpu>(context, found);
  return gpu;
}

}  // namespace hone
