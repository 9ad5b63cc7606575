#include "search_spaces/problem/computed_names.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace hone {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

// Strings, words, runs of dots, and single characters.
std::vector<StringRef> Tokens(StringRef text) {
  std::vector<StringRef> tokens;
  while (!(text = text.ltrim()).empty()) {
    StringRef token = text.take_front();
    if (text[0] == '"') token = text.take_front(std::min(text.find('"', 1), text.size()) + 1);
    if (text[0] == '.') token = text.take_while([](char c) { return c == '.'; });
    if (InWord(text[0])) token = text.take_while(InWord);
    tokens.push_back(token);
    text = text.drop_front(token.size());
  }
  return tokens;
}

class NameFinder {
 public:
  explicit NameFinder(const Definitions& definitions) : definitions_(definitions) {}

  std::set<std::string> Find(const std::set<std::string>& operands, const std::vector<fs::path>& folders) && {
    for (const std::string& operand : operands) Take(operand, {});
    while (!pending_.empty()) {
      while (!pending_.empty()) Expand(pending_.pop_back_val());
      // A macro's own name may be pasted together.
      for (const auto& [name, bodies] : definitions_) {
        if (pastes_ && !pieces_.contains(name) && IsSpelled(name)) AddPiece(name);
      }
    }
    if (!pieces_.contains("#") && !pieces_.contains("<")) return std::move(names_);
    for (const fs::path& folder : folders) {
      visited_.clear();
      Walk(folder, "");
    }
    if (pieces_.contains("/")) Walk("/", "/");
    return std::move(names_);
  }

 private:
  void AddPiece(StringRef piece) {
    const auto [entry, is_new] = pieces_.insert(piece);
    if (is_new) pending_.push_back(entry->getKey());
  }

  void Take(StringRef text, const std::vector<StringRef>& parameters) {
    pastes_ |= text.contains("##");
    for (const StringRef token : Tokens(text)) {
      if (token[0] == '"') {
        names_.insert(token.trim('"').str());
      } else if (!InWord(token[0]) || !llvm::is_contained(parameters, token)) {
        AddPiece(token);
      }
    }
  }

  void Expand(std::string_view name) {
    const auto macro = definitions_.find(name);
    if (macro == definitions_.end()) return;
    for (const StringRef definition : macro->second) {
      const auto [parameters, body] =
          definition.starts_with('(') ? definition.split(')') : std::pair(StringRef(), definition);
      Take(body, Tokens(parameters));
    }
  }

  // Whether pieces, and spaces, can be put in a row to give it.
  bool IsSpelled(StringRef name) const {
    std::vector<bool> reached(name.size() + 1);
    reached[0] = true;
    for (size_t begin = 0; begin < name.size(); ++begin) {
      for (size_t end = begin + 1; reached[begin] && end <= name.size(); ++end) {
        const StringRef piece = name.slice(begin, end);
        if (piece == " " || pieces_.contains(piece)) reached[end] = true;
      }
    }
    return reached.back();
  }

  // `folder` is written as `prefix`.
  void Walk(const fs::path& folder, const std::string& prefix) {
    std::error_code ignored;
    if (!visited_.insert(fs::canonical(folder, ignored)).second) return;
    std::set<std::string> entries;
    if (pieces_.contains("..")) entries.insert("..");
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
      if (std::string name = entry.path().filename(); IsSpelled(name)) entries.insert(std::move(name));
    }
    for (const std::string& name : entries) {
      if (!fs::is_directory(folder / name, ignored)) {
        names_.insert(prefix + name);
      } else if (pieces_.contains("/")) {
        Walk(folder / name, prefix + name + "/");
      }
    }
  }

  const Definitions& definitions_;
  llvm::StringSet<> pieces_;
  llvm::SmallVector<StringRef> pending_;  // pieces that may be macros
  bool pastes_ = false;
  std::set<fs::path> visited_;
  std::set<std::string> names_;
};

}  // namespace

bool InWord(char c) { return llvm::isAlnum(c) || c == '_' || c == '$'; }

std::set<std::string> ComputedNames(const std::set<std::string>& operands, const Definitions& definitions,
                                    const std::vector<fs::path>& folders) {
  return NameFinder(definitions).Find(operands, folders);
}

}  // namespace hone
