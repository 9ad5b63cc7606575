#include "results/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>
#include <memory>

#include "results/destination.h"
#include "results/overwrite_guard.h"

namespace hone {
namespace {

void Sync(const std::filesystem::path& path) {
  const FileDescriptor file(CheckSystem(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path.string()));
  CheckSystem(fsync(file.get()), "write " + path.string());
}

// Writers of one file take turns at its temporary, so one that was killed leaves nothing to pile up. The
// lock is on a file of its own, since SQLite's locks on the temporary may be of the same kind.
FileDescriptor Lock(const std::string& path) {
  while (true) {
    FileDescriptor file(
        CheckSystem(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), "create " + path));
    CheckSystem(flock(file.get(), LOCK_EX), "lock " + path);
    struct stat status{};
    if (fstat(file.get(), &status) != 0 || status.st_nlink > 0) return file;
  }
}

// Takes over `descriptor`, which may be the failure of the call that made it.
void WriteAndClose(int descriptor, const std::string& path, const std::function<void(const Sink&)>& produce) {
  const std::string doing = "write " + path;
  std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(CheckSystem(descriptor, doing), "w"), std::fclose);
  if (!file) CheckSystem(-1, doing);
  produce([&](std::string_view piece) {
    if (!piece.empty() && std::fwrite(piece.data(), 1, piece.size(), file.get()) != piece.size())
      CheckSystem(-1, doing);
  });
  CheckSystem(std::fclose(file.release()), doing);
}

}  // namespace

void ReplaceFile(const std::string& path, const std::function<void(const std::string&)>& write,
                 bool read_only) {
  namespace fs = std::filesystem;
  RefuseToOverwriteNoted(path);
  const Destination destination = Locate(path);
  if (destination.is_stream) Fail("cannot replace {}: it is a pipe, a device or an open stream", path);
  // A link keeps pointing at the file.
  const fs::path& target = destination.path;
  const std::string temporary = target.parent_path() / ("." + target.filename().string() + ".new");
  const FileDescriptor lock = Lock(temporary + ".lock");
  const auto remove_all = [&](std::initializer_list<const char*> endings) {
    for (const char* ending : endings) unlink((temporary + ending).c_str());
  };
  remove_all({"", "-journal"});
  try {
    write(temporary);
    if (read_only)
      fs::permissions(temporary, fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write,
                      fs::perm_options::remove);
    Sync(temporary);
    CheckSystem(rename(temporary.c_str(), target.c_str()), "replace " + path);
    Sync(target.parent_path());
  } catch (...) {
    remove_all({"", "-journal", ".lock"});
    throw;
  }
  remove_all({".lock"});
}

void WriteFile(const std::string& path, const std::function<void(const Sink&)>& produce) {
  CheckOutput(path);
  const Destination destination = Locate(path);
  if (!destination.is_stream) {
    return ReplaceFile(path, [&](const std::string& temporary) {
      WriteAndClose(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), path, produce);
    });
  }
  // What has been printed comes first.
  CheckSystem(std::fflush(stdout), "write to standard output");
  // A duplicate shares the stream's position, so it overwrites nothing, and is not overwritten.
  const int descriptor = destination.descriptor
                             ? fcntl(*destination.descriptor, F_DUPFD_CLOEXEC, 0)
                             : open(destination.path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
  WriteAndClose(descriptor, path, produce);
}

void WriteFile(const std::string& path, std::string_view contents) {
  WriteFile(path, [&](const Sink& sink) { sink(contents); });
}

}  // namespace hone
