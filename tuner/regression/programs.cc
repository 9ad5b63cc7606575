#include "tuner/regression/programs.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>

#include <filesystem>
#include <fstream>

#include "search_spaces/error.h"
#include "search_spaces/text.h"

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

}  // namespace

std::string BenchmarkFilter(const std::vector<std::string>& names) {
  std::vector<std::string> escaped;
  for (const std::string& name : names) {
    std::string& text = escaped.emplace_back();
    for (const char c : name) {
      if (std::string_view(R"(\.[()*+?{|^$)").find(c) != std::string_view::npos) text += '\\';
      text += c;
    }
  }
  // `hone bench` leaves this suffix out of its results.
  return "^(" + Join(escaped, "|") + ")(/manual_time)?$";
}

BenchmarkFile RunBenchmarkCommand(const std::string& command, const std::vector<std::string>& names) {
  const Temporary results;
  const Temporary out;
  const Temporary err;
  std::vector<std::string> words = {"BENCHMARK_OUT=" + results.path(), "BENCHMARK_OUT_FORMAT=json",
                                    "BENCHMARK_FORMAT=json"};
  if (const std::string filter = BenchmarkFilter(names); !names.empty() && filter.size() < kLongestFilter)
    words.push_back("BENCHMARK_FILTER=" + filter);
  words.insert(words.end(), {"/bin/sh", "-c", command});
  if (const int status = Execute(std::move(words), out, err); status != 0)
    Fail("`{}` failed with status {}: {}", command, status, err.LastLine());
  // The command's own flags prevail over the environment.
  return ReadBenchmarkFile((std::filesystem::file_size(results.path()) > 0 ? results : out).path(),
                           fmt::format("the output of `{}`", command));
}

std::optional<std::string> AskGit(std::vector<std::string> arguments) {
  const Temporary out;
  const Temporary err;
  arguments.insert(arguments.begin(), "git");
  return Execute(std::move(arguments), out, err) == 0 ? std::optional(out.LastLine()) : std::nullopt;
}

}  // namespace hone
