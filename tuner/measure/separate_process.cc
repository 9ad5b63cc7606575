#include "tuner/measure/separate_process.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <tbb/global_control.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "jit/error.h"
#include "tuner/measure/protocol.h"

namespace hone {
namespace {

// A message from the child is its text, and then one of these.
enum Kind : char { kNotice, kAnswer, kError, kUndefinedSymbol };

// What the user's own code throws is not caught, and ends the process as a crash.
std::string AnswerTo(const std::string& request, int socket, const SeparateProcess::Serve& serve) noexcept {
  try {
    return serve(request, [&] { SendBytes(socket, std::string(1, kNotice)); }) + char{kAnswer};
  } catch (const jit::UndefinedSymbol& error) {
    return std::string(error.what()) + char{kUndefinedSymbol};
  } catch (const jit::Error& error) {
    return std::string(error.what()) + char{kError};
  } catch (const Error& error) {
    return std::string(error.what()) + char{kError};
  }
}

[[noreturn]] void ServeParent(pid_t parent, int socket, const SeparateProcess::Serve& serve) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  while (const std::optional<std::string> request = ReceiveBytes(socket)) {
    const std::string answer = AnswerTo(*request, socket, serve);
    std::fflush(nullptr);
    SendBytes(socket, answer);
  }
  _exit(1);
}

// TBB's threads would be missing from the child, where a user's kernel may want them. Here they start again
// on demand.
void EndTbbThreads() {
  tbb::task_scheduler_handle scheduler{tbb::attach{}};
  tbb::finalize(scheduler, std::nothrow);
}

int WaitFor(pid_t process, int options) {
  int status = 0;
  while (waitpid(process, &status, options) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

SeparateProcess::SeparateProcess(const Serve& serve, std::atomic<pid_t>& running) : running_(running) {
  constexpr std::string_view kDoing = "start a process for a candidate";
  std::array<int, 2> sockets{};
  CheckSystem(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()), kDoing);
  socket_ = FileDescriptor(sockets[0]);
  const FileDescriptor far_end(sockets[1]);
  EndTbbThreads();
  std::fflush(nullptr);
  const pid_t parent = getpid();
  pid_ = CheckSystem(fork(), kDoing);
  if (pid_ == 0) {
    close(kWorkerSocket);
    ServeParent(parent, far_end.get(), serve);
  }
  // It waits for a request, so it is in its own group before it can start anything.
  setpgid(pid_, pid_);
}

SeparateProcess::~SeparateProcess() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  WaitFor(pid_, 0);
}

void SeparateProcess::AwaitStopOrShareDeath() const {
  const int status = WaitFor(pid_, WUNTRACED);
  if (WIFSTOPPED(status)) return;
  kill(-pid_, SIGKILL);
  if (WIFSIGNALED(status)) {
    std::signal(WTERMSIG(status), SIG_DFL);
    std::raise(WTERMSIG(status));
  }
  _exit(WEXITSTATUS(status));
}

std::string SeparateProcess::Call(const std::string& request, const Notify& notified) {
  running_ = pid_;
  SendBytes(socket_.get(), request);
  kill(-pid_, SIGCONT);
  std::optional<std::string> message;
  while ((message = ReceiveBytes(socket_.get())) && message->back() == kNotice) notified();
  // With no message it is dying.
  if (message) kill(-pid_, SIGSTOP);
  AwaitStopOrShareDeath();
  running_ = 0;
  if (!message) Fail("the candidate's process stopped answering");

  const char kind = message->back();
  message->pop_back();
  if (kind == kUndefinedSymbol) throw jit::UndefinedSymbol(*message);
  if (kind == kError) throw Error(*message);
  return std::move(*message);
}

}  // namespace hone
