#include "search_spaces/problem/includes.h"

#include <llvm/ADT/StringRef.h>

#include <set>

#include "search_spaces/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// What the line first has in quotes or angle brackets.
std::string Quoted(llvm::StringRef line) {
  const llvm::StringRef rest = line.substr(line.find_first_of("\"<"));
  return rest.empty() ? "" : rest.drop_front().split(rest[0] == '<' ? '>' : '"').first.str();
}

std::vector<std::string> NamedFiles(llvm::StringRef text) {
  std::vector<std::string> names;
  while (!(text = text.split('#').second.ltrim(" \t")).empty()) {
    if (text.starts_with("include") || text.starts_with("define"))
      names.push_back(Quoted(text.split('\n').first));
  }
  return names;
}

}  // namespace

std::vector<Source> ReadWithIncludes(const fs::path& path, const std::vector<std::string>& folders,
                                     const std::vector<std::string>& mentions) {
  std::vector<Source> files = {{path, ReadTextFile(path, kMaxSourceBytes)}};
  std::set<fs::path> seen = {path};
  int64_t bytes = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    bytes += std::ssize(files[i].text);
    if (bytes > kMaxSourceBytes)
      Fail("{} and what it includes exceed {} MiB", path.string(), kMaxSourceBytes >> 20);
    std::vector<std::string> names = NamedFiles(files[i].text);
    for (size_t m = 0; i == 0 && m < mentions.size(); ++m) names.push_back(Quoted(mentions[m]));
    std::vector<std::string> places = {fs::path(files[i].name).parent_path()};
    places.insert(places.end(), folders.begin(), folders.end());
    for (const std::string& name : names) {
      for (const std::string& place : places) {
        const fs::path found = (fs::path(place) / name).lexically_normal();
        std::error_code ignored;
        if (name.empty() || !seen.insert(found).second || !fs::is_regular_file(found, ignored)) continue;
        try {
          files.push_back({found, ReadTextFile(found, kMaxSourceBytes)});
        } catch (const NotText&) {  // NOLINT(bugprone-empty-catch): a macro may name a file of data.
        }
      }
    }
  }
  return files;
}

}  // namespace hone
