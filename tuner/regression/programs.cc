#include "tuner/regression/programs.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "results/foreign_json.h"
#include "search_spaces/error.h"
#include "search_spaces/text.h"
#include "tuner/regression/result_pipe.h"

namespace hone {
namespace {

// Past this a regular expression is slower to match than the benchmarks that it spares.
constexpr size_t kLongestFilter = 16 << 10;

class Temporary {
 public:
  Temporary() {
    if (const std::error_code error = llvm::sys::fs::createTemporaryFile("hone", "", path_))
      Fail("cannot make a temporary file: {}", error.message());
    remover_.setFile(path_);
  }
  std::string path() const { return path_.str().str(); }
  std::string Text() const {
    std::ifstream file(path());
    return {std::istreambuf_iterator<char>(file), {}};
  }
  std::string LastLine() const {
    std::ifstream file(path());
    std::string last;
    for (std::string line; std::getline(file, line);) last = line.empty() ? last : line;
    return last;
  }

 private:
  llvm::SmallString<128> path_;
  llvm::FileRemover remover_;
};

// `words` are for env: any NAME=VALUE, then the program and its arguments.
int Execute(std::vector<std::string> words, const Temporary& out, const Temporary& err) {
  words.insert(words.begin(), "/usr/bin/env");
  const std::array<std::string, 2> paths = {out.path(), err.path()};
  const std::array<std::optional<llvm::StringRef>, 3> streams = {"", paths[0], paths[1]};
  return llvm::sys::ExecuteAndWait(words[0], std::vector<llvm::StringRef>(words.begin(), words.end()),
                                   std::nullopt, streams);
}

// The outermost {...} that start a line or follow another, and any last one that is cut off.
std::vector<std::string> JsonObjects(std::string_view text) {
  std::vector<std::string> objects;
  int depth = 0;
  bool in_string = false;
  bool escaped = false;
  char previous = '\n';
  for (const char c : text) {
    const bool starts = depth == 0 && c == '{' && (previous == '\n' || previous == '}');
    if (c != ' ') previous = c;
    if (starts) objects.emplace_back();
    if (!starts && depth == 0) continue;
    objects.back() += c;
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = in_string && c == '\\' && !escaped;
    if (!in_string && c == '{') ++depth;
    if (!in_string && c == '}') --depth;
  }
  return objects;
}

std::vector<BenchmarkFile> FilesIn(std::string_view text, const std::string& origin) {
  std::vector<BenchmarkFile> files;
  for (std::string& object : JsonObjects(text))
    files.push_back(ParseBenchmarkFile(ForeignJson(std::move(object)), origin));
  return files;
}

// Most programs both write and print their results, but their own flags can stop either. What is printed may
// be mixed with anything, so an object that is no result counts only if no program wrote one.
void AddPrinted(std::string_view text, const std::string& origin, std::vector<BenchmarkFile>& files) {
  if (files.empty()) {
    files = FilesIn(text, origin);
    return;
  }
  std::vector<BenchmarkFile> unmatched = files;
  for (std::string& object : JsonObjects(text)) {
    try {
      BenchmarkFile printed = ParseBenchmarkFile(ForeignJson(std::move(object)), origin);
      const auto twin = std::ranges::find_if(unmatched, [&](const BenchmarkFile& written) {
        return written.executable == printed.executable &&
               llvm::equal(llvm::make_first_range(written.results), llvm::make_first_range(printed.results));
      });
      if (twin != unmatched.end()) {
        unmatched.erase(twin);
      } else {
        files.push_back(std::move(printed));
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }
}

}  // namespace

std::string BenchmarkFilter(const std::vector<std::string>& names) {
  std::vector<std::string> escaped;
  std::set<std::string> own_names;
  for (const std::string& name : names)
    std::ranges::move(UntaggedNames(name), std::inserter(own_names, own_names.end()));
  for (const std::string& name : own_names) {
    std::string& text = escaped.emplace_back();
    for (const char c : name) {
      if (std::string_view(R"(\.[()*+?{|^$)").find(c) != std::string_view::npos) text += '\\';
      text += c;
    }
  }
  // `hone bench` leaves this suffix out of its results.
  return "^(" + Join(escaped, "|") + ")(/manual_time)?$";
}

std::vector<BenchmarkFile> RunBenchmarkCommand(const std::string& command,
                                               const std::vector<std::string>& names) {
  const ResultPipe results;
  const Temporary out;
  const Temporary err;
  std::vector<std::string> words = {"BENCHMARK_OUT=" + results.path(), "BENCHMARK_OUT_FORMAT=json",
                                    "BENCHMARK_FORMAT=json"};
  if (const std::string filter = BenchmarkFilter(names); !names.empty() && filter.size() < kLongestFilter)
    words.push_back("BENCHMARK_FILTER=" + filter);
  words.insert(words.end(), {"/bin/sh", "-c", command});
  int status = 0;
  const std::string written = results.Collect([&] { status = Execute(std::move(words), out, err); });
  if (status != 0) Fail("`{}` failed with status {}: {}", command, status, err.LastLine());
  const std::string origin = fmt::format("the output of `{}`", command);
  std::vector<BenchmarkFile> files = FilesIn(written, origin);
  AddPrinted(out.Text(), origin, files);
  std::erase_if(files, [](const BenchmarkFile& file) { return file.results.empty(); });
  if (files.empty())
    Fail("{} has no timed benchmark; it must write JSON to $BENCHMARK_OUT, or print it", origin);
  return files;
}

std::optional<std::string> AskGit(std::vector<std::string> arguments) {
  const Temporary out;
  const Temporary err;
  arguments.insert(arguments.begin(), "git");
  return Execute(std::move(arguments), out, err) == 0 ? std::optional(out.LastLine()) : std::nullopt;
}

}  // namespace hone
