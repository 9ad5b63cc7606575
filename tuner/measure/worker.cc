#include "tuner/measure/worker.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <tbb/global_control.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "results/files.h"
#include "runtime/gpu/gpu.h"
#include "runtime/hardware.h"
#include "tuner/measure/local_bench.h"
#include "tuner/measure/protocol.h"

namespace hone {
namespace {

// References may take this share of the usable memory, up to this size.
constexpr int64_t kMemoryPerReferenceByte = 16;
constexpr int64_t kMostReferenceBytes = int64_t{1} << 30;

void BecomeDisposable() {
  // A supervisor that died before this has closed the socket, which ends the worker too.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // The supervisor decides how a job ends, even when a scheduler signals every process of it.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
  // They were blocked until here.
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // LLVM frees nearly all it has after each module. Handing that back only to fault it in again is slow.
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
}

}  // namespace

void ServeAsWorker(const DeviceFactory& factory) {
  BecomeDisposable();
  void* board = mmap(nullptr, sizeof(StatusBoard), PROT_READ | PROT_WRITE, MAP_SHARED, kWorkerBoard, 0);
  CheckSystem(board == MAP_FAILED ? -1 : 0, "find a supervisor; only `hone tune` starts workers");
  const tbb::global_control quota(tbb::global_control::max_allowed_parallelism, HostHardware().usable_cpus);
  WorkerFacilities facilities{
      *static_cast<StatusBoard*>(board),
      {kWorkerReferences, std::min(UsableMemoryBytes() / kMemoryPerReferenceByte, kMostReferenceBytes)}};
  LocalBench bench(factory, facilities.board);
  while (std::optional<Request> request = ReceiveRequest(kWorkerSocket)) {
    Reply reply;
    try {
      if (request->open) {
        request->open->worker = &facilities;
        bench.Open(*request->open, {});
      } else if (request->batch) {
        reply.result = bench.Run(*request->batch, {});
      } else {
        reply.hardware = HostTarget(request->describe.value_or("")).hardware;
      }
    } catch (const DeviceFault& fault) {
      // The device is lost to this process. Dying shows the supervisor which candidate was running.
      std::fputs(fault.what(), stderr);
      _exit(1);
    } catch (const std::exception& error) {
      reply.error = error.what();
    }
    Send(kWorkerSocket, reply);
  }
}

}  // namespace hone
