// The names a kernel can use, and the integer expressions over them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "search_spaces/language/source.h"
#include "search_spaces/language/syntax.h"
#include "search_spaces/program.h"

namespace hone {

struct TensorName {
  int tensor = 0;
  bool defined = false;
};
struct IndexName {
  int axis = 0;
};
// int64_t is a size or a whole-number parameter, double a fractional one, ScalarType a type parameter.
using Meaning = std::variant<int64_t, double, ScalarType, TensorName, IndexName>;

// Every failure is a SourceError.
class Scope {
 public:
  explicit Scope(const Source& source) : source_(source) {}

  [[noreturn]] void FailAt(size_t offset, const std::string& message) const {
    hone::FailAt(source_, offset, message);
  }

  void Declare(const std::string& name, size_t offset, const Meaning& meaning);
  void Forget(const std::string& name) { names_.erase(name); }
  const Meaning& Resolve(const std::string& name, size_t offset) const;

  // Null unless `name` is declared with that kind of meaning.
  template <typename Kind>
  Kind* Find(const std::string& name) {
    const auto found = names_.find(name);
    return found == names_.end() ? nullptr : std::get_if<Kind>(&found->second);
  }

  // The element type or type parameter called `name`.
  std::optional<ScalarType> Type(const std::string& name);

  // A subscript, in which `/` floors.
  Index Subscript(const syntax::Expression& expression) const;
  // A dimension or a bound: from 0 to kMaxSize.
  int64_t Extent(const syntax::Expression& expression) const;

 private:
  Index Combine(const syntax::Expression& expression) const;

  const Source& source_;
  std::map<std::string, Meaning> names_;
};

// `left symbol right`, if that is quasi-affine. The symbols are + - * // %.
std::optional<Index> CombineIndices(std::string_view symbol, const Index& left, const Index& right);

}  // namespace hone
