#include "results/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <fstream>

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

}  // namespace

void ReplaceFile(const std::string& path, const std::function<void(const std::string&)>& write,
                 bool read_only) {
  namespace fs = std::filesystem;
  // A link keeps pointing at the file.
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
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

void WriteFile(const std::string& path, std::string_view contents) {
  const auto write = [&](const std::string& to) {
    if (!(std::ofstream(to, std::ios::binary) << contents << std::flush)) CheckSystem(-1, "write " + path);
  };
  // A device or a pipe is written to, not replaced.
  std::filesystem::exists(path) && !std::filesystem::is_regular_file(path) ? write(path)
                                                                           : ReplaceFile(path, write);
}

}  // namespace hone
