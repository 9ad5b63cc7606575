// An object's symbols, and what those that it imports say its code can do.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hone::jit {

struct Import {
  std::string name;
  bool weak = false;
};

// The global symbols that an object file needs, and those that it defines. They throw Error if it is none.
std::vector<Import> ImportsOf(std::string_view object);
std::vector<std::string> ExportsOf(std::string_view object);

// Whether it is a function of libm, or one that copies or compares bytes. Those change nothing in the
// process, but for its floating-point mode.
bool OnlyComputes(const Import& import);

// Whether it may keep the address of code or data after it returns, as what starts a thread or installs a
// handler does. Any function that is not known may.
bool MayKeepAddresses(const Import& import);

// Whether code with these imports may still run once its static destructors have, and so find its objects
// gone: in a thread that it never joins, in a signal handler, or as some thread ends.
bool OutlivesItsDestructors(const std::vector<Import>& imports);

}  // namespace hone::jit
