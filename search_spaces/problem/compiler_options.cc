#include "search_spaces/problem/compiler_options.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <array>

#include "search_spaces/text.h"
#include "search_spaces/workload.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using enum CompilerOption::Kind;

struct Flag {
  std::string_view spelling;
  CompilerOption::Kind kind;
  std::string_view usual = spelling;
};

// clang's and NVRTC's. A flag comes before those that it starts with.
constexpr auto kFlags = std::to_array<Flag>({
    {"-D", kDefine},
    {"--define-macro", kDefine, "-D"},
    {"-U", kUndefine},
    {"--undefine-macro", kUndefine, "-U"},
    {"-I", kHeaderFolder},
    {"--include-path", kHeaderFolder, "-I"},
    {"--include-directory-after", kHeaderFolder, "-idirafter"},
    {"--include-directory", kHeaderFolder, "-I"},
    {"-iquote", kHeaderFolder},
    {"-isystem-after", kHeaderFolder},
    {"-isystem", kHeaderFolder},
    {"--system-include", kHeaderFolder, "-isystem"},
    {"-cxx-isystem", kHeaderFolder},
    {"-stdlib++-isystem", kHeaderFolder},
    {"-idirafter", kHeaderFolder},
    {"-iprefix", kHeaderFolder},
    {"-iwithprefixbefore", kHeaderFolder},
    {"-iwithprefix", kHeaderFolder},
    {"--embed-dir", kHeaderFolder, "--embed-dir="},
    {"-isysroot", kSystemRoot},
    {"--sysroot", kSystemRoot, "--sysroot="},
    {"-include-pch", kDataFile},
    {"-include", kHeader},
    {"--include", kHeader, "-include"},
    {"--pre-include", kHeader, "-include"},
    {"-imacros", kHeader},
    {"--imacros", kHeader, "-imacros"},
    {"--config", kDataFile, "--config="},
    {"-fprofile-use=", kDataFile},
    {"-fprofile-instr-use=", kDataFile},
    {"-fprofile-sample-use=", kDataFile},
    {"-fprofile-list=", kDataFile},
    {"-fsanitize-ignorelist=", kDataFile},
    {"-L", kLibraryFolder},
    {"-lineinfo", kOther},
    {"-l", kLibrary},
});

// Null unless the word starts an option that has a value.
const Flag* FlagOf(std::string_view word) {
  const auto* found = std::ranges::find_if(kFlags, [&](const Flag& flag) {
    if (!word.starts_with(flag.spelling)) return false;
    const std::string_view rest = word.substr(flag.spelling.size());
    return !flag.spelling.starts_with("--") || rest.empty() || rest[0] == '=';
  });
  return found != kFlags.end() && found->kind != kOther ? found : nullptr;
}

// These flags mean the same whether or not they are handed straight to the preprocessor.
std::vector<std::string> Unwrapped(std::span<const std::string> words) {
  std::vector<std::string> plain;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const bool awaited =
        !plain.empty() && FlagOf(plain.back()) != nullptr && FlagOf(plain.back())->spelling == plain.back();
    const bool wraps = (word == "-Xclang" || word == "-Xpreprocessor") && i + 1 < words.size();
    if (wraps && (awaited || FlagOf(words[i + 1]) != nullptr)) continue;
    if (word.starts_with("-Wp,") && FlagOf(word.substr(4)) != nullptr) {
      llvm::append_range(plain, Split(word.substr(4), ','));
    } else if (!word.empty()) {
      plain.push_back(word);
    }
  }
  return plain;
}

bool IsLoneParameter(llvm::StringRef word) {
  return word.starts_with("${") && word.find('}') + 1 == word.size();
}

void Anchor(CompilerOption& option, const fs::path& folder) {
  if (llvm::is_contained({kOther, kDefine, kUndefine, kLibrary}, option.kind)) return;
  const fs::path path = (folder / option.value).lexically_normal();
  // A header that is not there is looked for as by an #include.
  std::error_code ignored;
  if (option.kind != kHeader || fs::exists(path, ignored)) option.value = path;
}

}  // namespace

CompilerOptions ParseOptions(std::span<const std::string> words) {
  const std::vector<std::string> plain = Unwrapped(words);
  CompilerOptions options;
  std::string prefix;
  for (auto word = plain.begin(); word != plain.end(); ++word) {
    const Flag* flag = FlagOf(*word);
    if (flag == nullptr) {
      options.push_back({.flag = *word});
      continue;
    }
    llvm::StringRef value = llvm::StringRef(*word).drop_front(flag->spelling.size());
    value.consume_front("=");
    if (value.empty()) {
      if (++word == plain.end()) Fail("{} needs a value", flag->spelling);
      value = *word;
    }
    if (flag->usual == "-iprefix") {
      prefix = value;
    } else if (flag->usual.starts_with("-iwithprefix")) {
      options.push_back(
          {flag->kind, flag->usual.ends_with("before") ? "-I" : "-idirafter", prefix + value.str()});
    } else {
      options.push_back({flag->kind, std::string(flag->usual), value.str()});
    }
  }
  return options;
}

CompilerOptions Instantiate(const CompilerOptions& options, const Macros& macros, const fs::path& folder) {
  CompilerOptions instance;
  for (CompilerOption option : options) {
    if (option.kind == kOther) {
      const std::string text = Substitute(option.flag, macros, /*bare=*/false);
      llvm::append_range(instance,
                         ParseOptions(IsLoneParameter(option.flag) ? SplitWords(text) : std::vector{text}));
    } else {
      option.value = Substitute(option.value, macros, /*bare=*/false);
      instance.push_back(std::move(option));
    }
  }
  for (CompilerOption& option : instance) Anchor(option, folder);
  return instance;
}

CompilerOptions EveryInstance(const CompilerOptions& options, const Parameters& parameters,
                              const fs::path& folder) {
  CompilerOptions all;
  for (const CompilerOption& option : options) {
    const std::string text = option.flag + option.value;
    std::vector<Macros> combinations(1);
    for (const auto& [name, values] : parameters.variables) {
      if (text.find("${" + name + "}") == std::string::npos) continue;
      if (std::ssize(combinations) * std::ssize(values) > kMaxListLength)
        Fail("the option {} has more than {} forms", text, kMaxListLength);
      for (const Macros& partial : std::exchange(combinations, {})) {
        for (const python::Value& value : values)
          combinations.emplace_back(partial)[name] = SourceText(value);
      }
    }
    for (const Macros& macros : combinations) llvm::append_range(all, Instantiate({option}, macros, folder));
  }
  return all;
}

std::vector<std::string> Spell(const CompilerOptions& options) {
  std::vector<std::string> words;
  for (const CompilerOption& option : options) {
    const bool is_letter = option.flag.size() == 2;
    if (option.kind == kOther || is_letter || option.flag.ends_with('=')) {
      words.push_back(option.flag + option.value);
    } else {
      words.insert(words.end(), {option.flag, option.value});
    }
  }
  return words;
}

}  // namespace hone
