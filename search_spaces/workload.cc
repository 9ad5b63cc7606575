#include "search_spaces/workload.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <filesystem>

#include "search_spaces/builtins/builtins.h"
#include "search_spaces/language/parser.h"
#include "search_spaces/problem/t1.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

Source BuiltinSource() { return {"<built-in>", std::string(BuiltinText())}; }

const std::vector<syntax::Kernel>& BuiltinKernels() {
  static const std::vector<syntax::Kernel> kernels = Parse(BuiltinSource());
  return kernels;
}

std::vector<std::string> Names(const std::vector<syntax::Kernel>& kernels) {
  std::vector<std::string> names(kernels.size());
  std::ranges::transform(kernels, names.begin(), &syntax::Kernel::name);
  return names;
}

const syntax::Kernel& Choose(const std::vector<syntax::Kernel>& kernels, const WorkloadSpec& spec) {
  if (spec.kernel.empty() && kernels.size() == 1) return kernels[0];
  const auto found = std::ranges::find(kernels, spec.kernel, &syntax::Kernel::name);
  if (found != kernels.end()) return *found;
  if (spec.kernel.empty()) {
    Fail("{0} holds several kernels ({1}); name one, as in {0}:{2}", spec.source.name, Join(Names(kernels)),
         kernels[0].name);
  }
  Fail("{} has no kernel '{}'; it has {}", spec.source.name, spec.kernel, Join(Names(kernels)));
}

// `parsed` keeps a file's kernels for as long as the result is used.
const syntax::Kernel& KernelOf(const WorkloadSpec& spec, std::vector<syntax::Kernel>& parsed) {
  if (spec.source.text == BuiltinText()) return Choose(BuiltinKernels(), spec);
  parsed = Parse(spec.source);
  return Choose(parsed, spec);
}

void LoadKernel(const std::string& word, WorkloadSpec& spec) {
  if (IsBuiltin(word)) {
    spec.source = BuiltinSource();
    spec.kernel = word;
    return;
  }
  std::error_code ignored;
  const bool exists = std::filesystem::exists(word, ignored);
  if (!exists && word.find_first_of("./:") == std::string::npos) {
    Fail("unknown kernel '{}' (name a .hone file, a .json problem file, or one of {}){}", word,
         Join(BuiltinNames()), Suggest(word, BuiltinNames()));
  }
  const size_t colon = word.rfind(':');
  const bool named =
      !exists && colon != std::string::npos && word.find_first_of("./", colon) == std::string::npos;
  spec.source.name = named ? word.substr(0, colon) : word;
  const std::string extension =
      llvm::StringRef(std::filesystem::path(spec.source.name).extension().string()).lower();
  for (const char* foreign : {".c", ".cc", ".cpp", ".cu", ".ll"}) {
    if (extension == foreign)
      Fail("{} needs a problem file, which gives its parameters and arguments; name that .json file", word);
  }
  spec.source.text =
      ReadTextFile(spec.source.name, IsMlirFile(spec.source.name) ? kMaxSourceBytes : kMaxTextFileBytes);
  if (named) spec.kernel = word.substr(colon + 1);
}

// The bytes of white space that `text` starts with; a no-break space comes with text pasted from a page.
size_t LeadingSpace(std::string_view text) {
  if (text.starts_with("\xC2\xA0")) return 2;
  return text[0] == ' ' || (text[0] >= '\t' && text[0] <= '\r') ? 1 : 0;
}

bool JoinsWords(char c) { return c == '=' || c == ','; }

}  // namespace

Workload BindWorkload(WorkloadSpec spec) {
  if (IsProblemFile(spec.source.name)) {
    if (!spec.kernel.empty())
      Fail("{} names its kernel itself; leave out :{}", spec.source.name, spec.kernel);
    const auto problem = std::make_shared<Problem>(ReadProblem(spec.source, spec.settings));
    return {std::move(spec), ProgramOf(*problem), Hash(problem->source_hash + problem->identity), problem};
  }
  if (IsMlirFile(spec.source.name))
    Fail("only `hone run` takes {} by itself; to tune it, name a problem file", spec.source.name);
  std::vector<syntax::Kernel> parsed;
  Program program = Bind(spec.source, KernelOf(spec, parsed), spec.settings);
  std::string id = Hash(NormalText(program));
  return {std::move(spec), std::move(program), std::move(id)};
}

WorkloadSpec LoadSpec(const std::vector<std::string>& words) {
  if (words.empty()) Fail("the workload is empty; write one such as 'matmul M=64 N=64 K=64'");
  WorkloadSpec spec;
  LoadKernel(words[0], spec);
  return WithWords(std::move(spec), words);
}

WorkloadSpec WithWords(WorkloadSpec loaded, const std::vector<std::string>& words) {
  loaded.settings = ReadSettings(std::span(words).subspan(1));
  loaded.text = QuoteWord(words[0]);
  for (const std::string& word : std::span(words).subspan(1)) loaded.text += " " + QuoteWord(word);
  return loaded;
}

Settings ReadSettings(std::span<const std::string> words) {
  Settings settings;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos)
      Fail("expected NAME=VALUE after the kernel, found '{}'", word);
    const std::string name = word.substr(0, equals);
    if (!settings.emplace(name, word.substr(equals + 1)).second) Fail("{} is given twice", name);
  }
  return settings;
}

std::optional<std::string> CompleteWorkload(const WorkloadSpec& spec, std::span<const Sighting> constants,
                                            std::span<const Sighting> arguments) {
  if (IsProblemFile(spec.source.name)) return spec.text;
  std::vector<syntax::Kernel> parsed;
  const syntax::Kernel& kernel = KernelOf(spec, parsed);
  std::string text = spec.text;
  Settings settings = spec.settings;
  for (const auto& [name, value] : InferSettings(kernel, constants, arguments)) {
    if (settings.emplace(name, value).second) text += fmt::format(" {}={}", name, value);
  }
  // With every tensor seen, what is still missing is an error that binding reports.
  return arguments.empty() && !MissingSettings(kernel, settings).empty() ? std::nullopt : std::optional(text);
}

Workload ParseWorkload(std::string_view text) { return LoadWorkload(SplitWords(text)); }

std::vector<std::string> SplitWords(std::string_view text) {
  std::vector<std::string> words;
  bool between_words = true;
  bool open_ended = false;  // the last word ends in a `=` or `,` that is not in quotes
  while (!text.empty() && !(between_words && text[0] == '#')) {
    if (const size_t space = LeadingSpace(text); space > 0) {
      between_words = true;
      text.remove_prefix(space);
      continue;
    }
    const char first = text[0];
    const bool joins = !words.empty() && (open_ended || JoinsWords(first));
    open_ended = JoinsWords(first);
    if (std::exchange(between_words, false) && !joins) words.emplace_back();
    if (first == '"' || first == '\'') {
      const size_t close = text.find(first, 1);
      if (close == std::string_view::npos) Fail("the quote in {} is never closed", text);
      words.back() += text.substr(1, close - 1);
      text.remove_prefix(close + 1);
    } else {
      words.back() += first;
      text.remove_prefix(1);
    }
  }
  return words;
}

std::string QuoteWord(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,/:@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain) && !JoinsWords(word.front()) &&
      !JoinsWords(word.back()))
    return word;
  return "'" + Join(Split(word, '\''), R"('"'"')") + "'";
}

bool IsBuiltin(std::string_view name) {
  return std::ranges::find(BuiltinKernels(), name, &syntax::Kernel::name) != BuiltinKernels().end();
}

std::vector<std::string> BuiltinNames() { return Names(BuiltinKernels()); }

}  // namespace hone
