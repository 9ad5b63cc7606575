#include "tuner/regression/result_pipe.h"

#include <fcntl.h>
#include <llvm/ADT/ScopeExit.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <future>

#include "results/files.h"
#include "results/foreign_json.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// How long a command that tries to read the pipe waits before it finds it empty. Waking more often would
// disturb the benchmarks.
constexpr int kPatienceMs = 1000;

FileDescriptor Open(const std::string& pipe, int access) {
  return FileDescriptor(open(pipe.c_str(), access | O_NONBLOCK | O_CLOEXEC));
}

// A writer that comes and goes wakes whoever waits to read.
void Wake(const std::string& pipe) { Open(pipe, O_WRONLY); }

void Drain(const FileDescriptor& reader, std::string& text) {
  std::array<char, 1 << 14> block{};
  for (ssize_t count = 0; (count = read(reader.get(), block.data(), block.size())) > 0;)
    text.append(block.data(), count);
}

}  // namespace

ResultPipe::ResultPipe() {
  std::string folder = fs::absolute(fs::temp_directory_path()) / "hone-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) CheckSystem(-1, "make a temporary folder");
  folder_ = folder;
}

ResultPipe::~ResultPipe() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string ResultPipe::Collect(const std::function<void()>& run) const {
  // The command gets a second name, which it may remove or replace.
  const std::string pipe = folder_ / "pipe";
  CheckSystem(mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR), "make a named pipe");
  CheckSystem(symlink(pipe.c_str(), path().c_str()), "link to a named pipe");
  FileDescriptor reader = Open(pipe, O_RDONLY);
  CheckSystem(reader.get(), "open a named pipe");

  std::atomic<bool> ended = false;
  std::future<void> running = std::async(std::launch::async, [&] {
    const llvm::scope_exit announce([&] {
      ended = true;
      Wake(pipe);
    });
    run();
  });
  std::string text;
  for (bool last = false; !last;) {
    pollfd watched{reader.get(), POLLIN, 0};
    if (poll(&watched, 1, kPatienceMs) == 0) Wake(pipe);
    // Once its writers have left, a descriptor says so for ever; a fresh one waits for the next.
    if (FileDescriptor fresh = Open(pipe, O_RDONLY); fresh.get() >= 0) reader = std::move(fresh);
    last = ended;
    Drain(reader, text);
  }
  running.get();
  return fs::is_regular_file(path()) ? text + "\n" + ReadForeignJson(path()) : text;
}

}  // namespace hone
