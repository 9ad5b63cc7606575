#include "search_spaces/problem/includes.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>
#include <cstdlib>

#include "search_spaces/problem/computed_names.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;
using Folders = std::vector<fs::path>;
using Option = CompilerOption::Kind;

enum class Use : uint8_t {
  kInclude,
  kMention,  // in a macro: it is included if it is text
  kEmbed,    // its bytes count
  kProbe,    // it counts that it exists
};

// What the line first has in quotes or angle brackets.
std::string Quoted(StringRef line) {
  const StringRef rest = line.substr(line.find_first_of("\"<"));
  return rest.empty() ? "" : rest.drop_front().split(rest[0] == '<' ? '>' : '"').first.str();
}

// With continued lines joined, and # for its digraph.
std::string Spliced(StringRef text) {
  std::string spliced;
  while (!text.empty()) {
    const StringRef plain = text.take_front(text.find_first_of("\\%", 1));
    if (text.consume_front("%:")) {
      spliced += '#';
    } else if (const StringRef after = text.drop_front().ltrim(" \t");
               text[0] == '\\' && after.starts_with('\n')) {
      text = after.drop_front();
    } else {
      spliced += plain;
      text = text.drop_front(plain.size());
    }
  }
  return spliced;
}

StringRef SkipBlanks(StringRef text) {
  while ((text = text.ltrim(" \t\f\v")).consume_front("/*")) text = text.split("*/").second;
  return text;
}

// The rest of a directive, without its comments.
std::string Operand(StringRef text) {
  std::string operand;
  bool quoted = false;
  while (!text.empty() && text[0] != '\n' && (quoted || !text.starts_with("//"))) {
    if (!quoted && text.starts_with("/*")) {
      text = SkipBlanks(text);
      operand += ' ';
    } else {
      quoted = quoted != (text[0] == '"');
      operand += text[0];
      text = text.drop_front();
    }
  }
  return operand;
}

// What follows each occurrence of `word`.
std::vector<StringRef> After(StringRef word, StringRef text) {
  std::vector<StringRef> rests;
  while (!(text = text.split(word).second).empty()) rests.push_back(text);
  return rests;
}

std::string ReadBytes(const fs::path& path) {
  const auto file = llvm::MemoryBuffer::getFile(path.string());
  if (!file) Fail("cannot read {}: {}", path.string(), file.getError().message());
  if ((*file)->getBufferSize() > kMaxSourceBytes)
    Fail("{} is larger than the limit of {} MiB", path.string(), kMaxSourceBytes >> 20);
  return (*file)->getBuffer().str();
}

Folders SearchedFolders(const CompilerOptions& options) {
  Folders folders;
  for (const CompilerOption& option : options) {
    const fs::path path = option.value;
    if (option.kind == Option::kHeaderFolder) folders.push_back(path);
    if (option.kind == Option::kSystemRoot)
      folders.insert(folders.end(), {path / "usr/local/include", path / "include", path / "usr/include"});
  }
  for (const char* variable : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"}) {
    const char* list = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (list == nullptr || *list == '\0') continue;
    for (const std::string& folder : Split(list, ':'))
      folders.push_back(fs::absolute(folder.empty() ? "." : folder));
  }
  return folders;
}

// The order in which plain includes are found is part of the identities that databases hold.
class Scanner {
 public:
  Scanner(const CompilerOptions& options, const Parameters& parameters)
      : options_(options), parameters_(parameters), folders_(SearchedFolders(options)) {}

  KernelFiles Run(const fs::path& kernel) && {
    Keep(kernel, kernel, ReadTextFile(kernel, kMaxSourceBytes));
    Scan(0);
    ScanCommandLine(kernel.parent_path());
    for (size_t next = 1, known = 0; known < files_.size();) {
      while (next < files_.size()) Scan(next++);
      known = files_.size();
      ResolveComputed();
    }
    for (const auto& [use, path] : data_) KeepData(use, path);
    std::string hashes;
    for (const Source& file : files_) hashes += Hash(file.text);
    for (const std::string& name : probed_) hashes += name + "\n";
    return {std::move(files_), Hash(hashes)};
  }

 private:
  // The directives of one use whose operands are macros.
  struct Computed {
    std::set<std::string> operands;
    Folders folders;  // of the files that have them
  };

  void Scan(size_t file) {
    const std::string text = Spliced(files_[file].text);
    const fs::path folder = folder_of_[file];
    for (StringRef rest : After("#", text)) {
      rest = SkipBlanks(rest);
      const StringRef directive = rest.take_while(InWord);
      if (directive.starts_with("include") || directive.starts_with("define"))
        Add(Use::kMention, Quoted(rest.split('\n').first), folder);
      rest = SkipBlanks(rest.drop_front(directive.size()));
      if (directive == "define") Define(Operand(rest));
      if (directive == "embed") Refer(Use::kEmbed, rest, folder);
      if (directive == "include" || directive == "include_next" || directive == "import")
        Refer(Use::kInclude, rest, folder);
    }
    for (const auto& [test, use] : {std::pair("__has_include", Use::kProbe), {"__has_embed", Use::kEmbed}}) {
      for (StringRef rest : After(test, text)) {
        rest.consume_front("_next");
        rest = SkipBlanks(rest);
        if (rest.consume_front("(")) Refer(use, SkipBlanks(rest), folder);
      }
    }
    // Inline assembly reads from the working folder. LLVM IR writes a quote as \22.
    for (const char* directive : {".incbin ", ".include "}) {
      for (StringRef rest : After(directive, text)) {
        rest = rest.ltrim(' ');
        if (rest.consume_front("\\\"") || rest.consume_front("\\22") || rest.consume_front("\""))
          Add(Use::kEmbed, rest.take_front(rest.find_first_of("\\\"\n")).str(), fs::absolute("."));
      }
    }
  }

  void ScanCommandLine(const fs::path& folder) {
    for (const CompilerOption& option : options_) {
      Add(Use::kMention, Quoted(option.flag + option.value), folder);
      if (option.kind == Option::kHeader) Add(Use::kInclude, option.value, fs::absolute("."));
      if (option.kind == Option::kDataFile) Add(Use::kEmbed, option.value, folder);
      if (option.kind != Option::kDefine) continue;
      const auto [name, body] = StringRef(option.value).split('=');
      Define(name.str() + " " + (name == option.value ? "1" : body.str()));
    }
    for (const auto& [name, values] : parameters_.variables) {
      for (const python::Value& value : values) {
        if (const auto* text = value.As<std::string>()) Add(Use::kMention, Quoted(*text), folder);
        Define(name + " " + SourceText(value));
      }
    }
  }

  void Define(StringRef text) {
    const StringRef name = text.take_while(InWord);
    definitions_[name.str()].insert(text.drop_front(name.size()).str());
  }

  void Refer(Use use, StringRef operand, const fs::path& folder) {
    if (operand.starts_with('"') || operand.starts_with('<')) {
      Add(use, Quoted(operand.split('\n').first), folder);
      return;
    }
    Computed& computed = computed_[use];
    computed.operands.insert(Operand(operand));
    if (!llvm::is_contained(computed.folders, folder)) computed.folders.push_back(folder);
  }

  void ResolveComputed() {
    for (const auto& [use, computed] : computed_) {
      Folders searched = computed.folders;
      llvm::append_range(searched, folders_);
      for (const std::string& name : ComputedNames(computed.operands, definitions_, searched)) {
        // A name that merely could be spelled may be that of a program.
        for (const fs::path& folder : computed.folders)
          Add(use == Use::kInclude ? Use::kMention : use, name, folder);
      }
    }
  }

  // Every file of the name is taken, not just the first: that depends on the quotes, the options and
  // #include_next.
  void Add(Use use, const std::string& name, const fs::path& beside) {
    if (name.empty()) return;
    AddFrom(use, name, beside);
    for (const fs::path& folder : folders_) AddFrom(use, name, folder);
  }

  void AddFrom(Use use, const std::string& name, const fs::path& folder) {
    const fs::path path = folder / name;
    const fs::path normal = path.lexically_normal();
    std::error_code ignored;
    if (!tried_.emplace(use, path).second || !fs::is_regular_file(path, ignored)) return;
    if (use == Use::kProbe) probed_.push_back(name);
    if (use == Use::kProbe || use == Use::kEmbed) {
      data_.emplace_back(use, path);
      return;
    }
    if (positions_.contains(normal)) return;
    try {
      Keep(normal, path, ReadTextFile(path, kMaxSourceBytes));
    } catch (const NotText&) {
      if (use == Use::kInclude) Keep(normal, path, ReadBytes(path));
    }
  }

  void KeepData(Use use, const fs::path& path) {
    const auto known = positions_.find(path.lexically_normal());
    if (known == positions_.end()) {
      Keep(path.lexically_normal(), path, ReadBytes(path));
    } else if (use == Use::kEmbed) {
      // Reading it as text has changed its line ends.
      files_[known->second].text = ReadBytes(path);
    }
  }

  // `path` is as the compiler opens it; past a link, its .. leads elsewhere than `normal` says.
  void Keep(const fs::path& normal, const fs::path& path, std::string contents) {
    bytes_ += std::ssize(contents);
    positions_[normal] = files_.size();
    files_.push_back({normal, std::move(contents)});
    folder_of_.push_back(path.parent_path());
    if (bytes_ > kMaxSourceBytes)
      Fail("{} and what it includes exceed {} MiB", files_[0].name, kMaxSourceBytes >> 20);
  }

  const CompilerOptions& options_;
  const Parameters& parameters_;
  const Folders folders_;

  std::vector<Source> files_;
  Folders folder_of_;  // each of the files
  std::map<fs::path, size_t> positions_;
  int64_t bytes_ = 0;

  std::set<std::pair<Use, std::string>> tried_;
  Definitions definitions_;
  std::map<Use, Computed> computed_;
  std::vector<std::pair<Use, fs::path>> data_;  // these are not scanned, so they are kept last
  std::vector<std::string> probed_;
};

}  // namespace

KernelFiles ReadWithIncludes(const fs::path& path, const CompilerOptions& options,
                             const Parameters& parameters) {
  return Scanner(options, parameters).Run(path);
}

}  // namespace hone
