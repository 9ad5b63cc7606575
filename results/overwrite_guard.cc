#include "results/overwrite_guard.h"

#include <fcntl.h>

#include <set>
#include <vector>

#include "results/destination.h"
#include "results/files.h"
#include "results/sqlite.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

struct NotedFiles {
  std::set<std::string> inputs;
  std::set<std::string> databases;
  std::vector<std::string> outputs;
};

NotedFiles& Noted() {
  static NotedFiles files;
  return files;
}

// Writing to a pipe or a device destroys nothing that it held.
bool KeepsContents(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) || !fs::exists(path, ignored);
}

bool IsDatabase(const std::string& path) {
  for (const std::string& database : Noted().databases) {
    if (AreSameFile(path, database)) return true;
  }
  return sql::IsSqliteFile(path);
}

void RequireWritable(const std::string& output) {
  const Destination destination = Locate(output);
  const std::string doing = "write " + output;
  if (destination.descriptor) {
    const int flags = CheckSystem(fcntl(*destination.descriptor, F_GETFD), doing);
    // One that closes on exec was not inherited, so it is a file of hone's own.
    if ((flags & FD_CLOEXEC) != 0 || (fcntl(*destination.descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
      Fail("cannot {}: that descriptor was not opened for writing", doing);
    return;
  }
  const fs::path needed = destination.is_stream ? destination.path : destination.path.parent_path() / ".";
  CheckSystem(faccessat(AT_FDCWD, needed.c_str(), W_OK, AT_EACCESS), doing);
}

}  // namespace

void NoteInput(const std::string& path) {
  if (!Noted().inputs.insert(path).second) return;
  // An empty file would be made a database. One with other contents is refused when it is opened.
  std::error_code ignored;
  if (fs::file_size(path, ignored) == 0 && IsDatabase(path))
    Fail("{} is an input of this command, so it cannot be its database too", path);
}

void NoteDatabase(const std::string& path) { Noted().databases.insert(path); }

void RefuseToOverwriteNoted(const std::string& output) {
  if (!KeepsContents(output)) return;
  for (const std::string& database : Noted().databases) {
    if (AreSameFile(output, database))
      Fail("{} would overwrite a database, the command's own; name another file", output);
  }
  const std::string place = Locate(output).path;
  for (const std::string_view ending : sql::kLogEndings) {
    if (place.ends_with(ending) && IsDatabase(place.substr(0, place.size() - ending.size())))
      Fail("{} would overwrite a database's log; name another file", output);
  }
  for (const std::string& input : Noted().inputs) {
    if (AreSameFile(output, input))
      Fail("{} would overwrite {}, an input of this command; name another file", output, input);
  }
}

void CheckOutput(const std::string& output) {
  RequireWritable(output);
  RefuseToOverwriteNoted(output);
  if (sql::IsSqliteFile(output)) Fail("{} would overwrite a database; name another file", output);
}

void ClaimOutput(const std::string& output) {
  CheckOutput(output);
  for (const std::string& other : Noted().outputs) {
    const bool one_after_the_other = Locate(output).is_stream && Locate(other).is_stream;
    if (!one_after_the_other && AreSameFile(output, other))
      Fail("two outputs would be written to {}", output);
  }
  Noted().outputs.push_back(output);
}

}  // namespace hone
