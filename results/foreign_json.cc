#include "results/foreign_json.h"

#include <llvm/ADT/StringRef.h>
#include <zlib.h>

#include <map>
#include <memory>
#include <system_error>
#include <vector>

#include "search_spaces/error.h"

namespace hone {
namespace {

constexpr int64_t kMaxBytes = int64_t{1} << 30;

std::string ReadBytes(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) Fail("cannot read {}: {}", path, std::generic_category().message(errno));
  std::string bytes;
  std::vector<char> block(1 << 16);
  for (int count = 0; (count = gzread(file.get(), block.data(), block.size())) != 0;) {
    if (count < 0) Fail("cannot read {}", gzerror(file.get(), &count));
    bytes.append(block.data(), count);
    if (std::ssize(bytes) > kMaxBytes) Fail("{} holds more than the limit of 1 GiB", path);
  }
  return bytes;
}

}  // namespace

std::string ForeignJson(std::string text) {
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (in_string && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (!in_string && (text[i] == 'N' || text[i] == 'I')) {
      for (const std::string_view word : {"NaN", "Infinity"}) {
        if (text.compare(i, word.size(), word) == 0)
          text.replace(i, word.size(), fmt::format("{:<{}}", 0, word.size()));
      }
    }
  }
  return text;
}

std::string ReadForeignJson(const std::string& path) { return ForeignJson(ReadBytes(path)); }

std::optional<double> FindTimeUnit(const std::string& unit) {
  // Files in the wild spell it "miliseconds".
  static const std::map<std::string, double> units = {
      {"s", 1e9},        {"seconds", 1e9}, {"ms", 1e6},      {"milliseconds", 1e6}, {"miliseconds", 1e6},
      {"us", 1e3},       {"\u00B5s", 1e3}, {"\u03BCs", 1e3}, {"microseconds", 1e3}, {"ns", 1},
      {"nanoseconds", 1}};
  const auto found = units.find(llvm::StringRef(unit).trim().lower());
  return found != units.end() ? std::optional(found->second) : std::nullopt;
}

double NanosecondsIn(const std::string& unit) {
  const std::optional<double> nanoseconds = FindTimeUnit(unit);
  if (!nanoseconds) Fail("unknown unit of time '{}'", unit);
  return *nanoseconds;
}

}  // namespace hone
