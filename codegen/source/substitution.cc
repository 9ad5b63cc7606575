#include "codegen/source/substitution.h"

#include <llvm/ADT/StringExtras.h>

namespace hone {

Macros MacrosOf(const Parameters& parameters, const Configuration& configuration) {
  Macros macros;
  for (size_t i = 0; i < configuration.size(); ++i)
    macros[parameters.variables[i].name] = SourceText(configuration[i]);
  return macros;
}

bool IsCompilerKnob(std::string_view name) { return name.starts_with("llvm_") || name.starts_with("mlir_"); }

std::string Substitute(std::string_view text, const Macros& macros, bool bare) {
  // A sigil makes a word the name of something else.
  const auto in_word = [](char c) { return llvm::isAlnum(c) || llvm::StringRef("_.%@#!^").contains(c); };
  std::string result;
  bool quoted = false;
  for (llvm::StringRef rest = text; !rest.empty();) {
    llvm::StringRef token = in_word(rest[0]) ? rest.take_while(in_word) : rest.take_front();
    llvm::StringRef name = bare && !quoted ? token : "";
    if (rest.starts_with("${")) {
      name = rest.drop_front(2).take_while(in_word);
      if (rest.substr(2 + name.size()).starts_with('}')) token = rest.take_front(name.size() + 3);
      if (token.size() == 1) name = "";
    }
    const auto found = macros.find(name.str());
    result += found != macros.end() ? found->second : token;
    quoted = token != "\n" && quoted != (token == "\"");
    rest = rest.drop_front(token.size());
  }
  return result;
}

std::vector<std::string> OptionsOf(const Problem& problem, const Macros& macros) {
  std::vector<std::string> options;
  for (const std::string& option : problem.options) {
    if (std::string text = Substitute(option, macros, /*bare=*/false); !text.empty())
      options.push_back(std::move(text));
  }
  return options;
}

}  // namespace hone
