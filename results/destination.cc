#include "results/destination.h"

#include <sys/stat.h>
#include <unistd.h>

#include "search_spaces/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;  // as in Linux

// Such as /proc/42/fd, which is where /dev/fd and /dev/stdout lead.
bool ListsDescriptors(const fs::path& folder) {
  return folder.filename() == "fd" && folder.string().starts_with("/proc/");
}

// It stops at a descriptor, whose link gives only a name that the open file once had.
fs::path FollowLinks(const std::string& path) {
  std::error_code error;
  fs::path place = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks; ++links) {
    const fs::path folder = fs::weakly_canonical(place.parent_path(), error);
    if (error) break;
    place = folder / place.filename();
    if (ListsDescriptors(folder) || !fs::is_symlink(place, error)) break;
    place = folder / fs::read_symlink(place, error);
  }
  return place;
}

bool IsOpenAs(const fs::path& path, int descriptor) {
  struct stat named{};
  struct stat opened{};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

}  // namespace

Destination Locate(const std::string& path) {
  if (path.empty()) Fail("the path of an output is empty");
  const fs::path place = FollowLinks(path);
  if (ListsDescriptors(place.parent_path())) {
    const std::optional<int64_t> number = ParseInteger(place.filename().string());
    const bool own = place.string().starts_with(fs::canonical("/proc/self").string() + "/");
    if (!own || !number || *number > INT32_MAX) return {place, /*is_stream=*/true};
    return {place, /*is_stream=*/true, static_cast<int>(*number)};
  }
  std::error_code error;
  const fs::file_status status = fs::status(place, error);
  if (status.type() == fs::file_type::not_found) return {place};
  if (error) Fail("cannot write {}: {}", path, error.message());
  if (fs::is_directory(status)) Fail("cannot write {}: it is a folder", path);
  if (!fs::is_regular_file(status)) return {place, /*is_stream=*/true};
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    if (IsOpenAs(place, descriptor)) return {place, /*is_stream=*/true, descriptor};
  }
  return {place};
}

bool AreSameFile(const std::string& first, const std::string& second) {
  std::error_code ignored;
  if (fs::exists(first, ignored)) return fs::equivalent(first, second, ignored);
  return !fs::exists(second, ignored) && FollowLinks(first) == FollowLinks(second);
}

}  // namespace hone
