#include "tuner/measure/worker_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>

#include "tuner/measure/protocol.h"

namespace hone {
namespace {

constexpr off_t kKeptOutputBytes = 400;

// Renumbers a descriptor, so that it cannot be one of those that the child's are copied to.
FileDescriptor OutOfTheWay(int descriptor) {
  const FileDescriptor original(CheckSystem(descriptor, "set up a worker"));
  return FileDescriptor(
      CheckSystem(fcntl(original.get(), F_DUPFD_CLOEXEC, kWorkerReferences + 1), "set up a worker"));
}

std::string Tail(int file) {
  const off_t size = lseek(file, 0, SEEK_END);
  std::string text(std::clamp<off_t>(size, 0, kKeptOutputBytes), ' ');
  if (pread(file, text.data(), text.size(), size - std::ssize(text)) < 0) return "";
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// 0 if there is no such process.
int64_t ResidentBytesOf(pid_t process) {
  int64_t total_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> total_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

WorkerProcess::WorkerProcess(const std::vector<std::string>& command, int references)
    : output_(OutOfTheWay(memfd_create("hone-output", MFD_CLOEXEC))) {
  std::array<int, 2> sockets{};
  CheckSystem(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()), "set up a worker");
  socket_ = OutOfTheWay(sockets[0]);
  const FileDescriptor far_end = OutOfTheWay(sockets[1]);
  const FileDescriptor board_file = OutOfTheWay(memfd_create("hone-board", MFD_CLOEXEC));
  CheckSystem(ftruncate(board_file.get(), sizeof(StatusBoard)), "set up a worker");
  void* memory = mmap(nullptr, sizeof(StatusBoard), PROT_READ | PROT_WRITE, MAP_SHARED, board_file.get(), 0);
  CheckSystem(memory == MAP_FAILED ? -1 : 0, "set up a worker");
  board_ = {new (memory) StatusBoard, Unmap{sizeof(StatusBoard)}};

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_.get(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, far_end.get(), kWorkerSocket);
  posix_spawn_file_actions_adddup2(&actions, board_file.get(), kWorkerBoard);
  const FileDescriptor references_file = OutOfTheWay(dup(references));
  posix_spawn_file_actions_adddup2(&actions, references_file.get(), kWorkerReferences);
  // A signal to the whole job must not end the worker before it has had time to ignore these.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&blocked, signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawn(&pid_, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) Fail("cannot start the worker {}: {}", command[0], std::generic_category().message(error));
}

int64_t WorkerProcess::ResidentBytes() const {
  return std::max(ResidentBytesOf(pid_), ResidentBytesOf(board_->separate_process));
}

WorkerProcess::Death WorkerProcess::Stop() {
  if (pid_ == 0) return {};
  kill(pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  Death death{WIFSIGNALED(status) ? WTERMSIG(status) : 0, fmt::format("exit code {}", WEXITSTATUS(status))};
  if (const char* name = sigabbrev_np(death.signal); name != nullptr && death.signal != 0) {
    death.description = fmt::format("signal {} (SIG{})", death.signal, name);
  }
  if (const std::string printed = Tail(output_.get()); !printed.empty()) death.description += ": " + printed;
  return death;
}

}  // namespace hone
