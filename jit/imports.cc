#include "jit/imports.h"

#include <dlfcn.h>
#include <llvm/Object/ObjectFile.h>

#include <algorithm>
#include <initializer_list>

#include "jit/llvm_error.h"

namespace hone::jit {
namespace {

using Names = std::initializer_list<std::string_view>;

bool IsOneOf(const Import& import, Names names) { return std::ranges::count(names, import.name) > 0; }

bool StartsWithOneOf(const Import& import, Names prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return import.name.starts_with(prefix); });
}

// The address at which the library that defines `name` is loaded, or null.
const void* LibraryOf(const char* name) {
  const void* address = dlsym(RTLD_DEFAULT, name);
  Dl_info found{};
  return address != nullptr && dladdr(address, &found) != 0 ? found.dli_fbase : nullptr;
}

using Symbol = llvm::object::SymbolRef;

void ForEachGlobal(std::string_view object,
                   llvm::function_ref<void(std::string name, uint32_t flags)> visit) {
  const std::string doing = "cannot link the object";
  const auto file = Check(llvm::object::ObjectFile::createObjectFile({object, "hone"}), doing);
  for (const Symbol& symbol : file->symbols()) {
    const uint32_t flags = Check(symbol.getFlags(), doing);
    const llvm::StringRef name = Check(symbol.getName(), doing);
    if ((flags & Symbol::SF_Global) != 0 && name != "_GLOBAL_OFFSET_TABLE_") visit(name.str(), flags);
  }
}

}  // namespace

std::vector<Import> ImportsOf(std::string_view object) {
  std::vector<Import> imports;
  ForEachGlobal(object, [&](std::string name, uint32_t flags) {
    if ((flags & Symbol::SF_Undefined) != 0)
      imports.push_back({std::move(name), (flags & Symbol::SF_Weak) != 0});
  });
  return imports;
}

std::vector<std::string> ExportsOf(std::string_view object) {
  std::vector<std::string> exports;
  ForEachGlobal(object, [&](std::string name, uint32_t flags) {
    if ((flags & Symbol::SF_Undefined) == 0) exports.push_back(std::move(name));
  });
  return exports;
}

bool OnlyComputes(const Import& import) {
  if (IsOneOf(import, {"memcpy", "memmove", "memset", "memcmp", "bcmp", "strlen"})) return true;
  static const void* const libm = LibraryOf("nextafter");
  return libm != nullptr && LibraryOf(import.name.c_str()) == libm;
}

bool MayKeepAddresses(const Import& import) {
  // The prefixes are of operator new and operator delete, of libstdc++'s throwing helpers, and of the guards
  // of local statics.
  const bool known =
      IsOneOf(import, {"malloc", "calloc", "realloc", "free", "aligned_alloc", "posix_memalign", "qsort",
                       "abort", "printf", "puts", "putchar", "__assert_fail", "__stack_chk_fail",
                       "_Unwind_Resume", "__gxx_personality_v0"}) ||
      StartsWithOneOf(import,
                      {"_Znw", "_Zna", "_Zdl", "_Zda", "_ZSt17__throw_", "_ZSt20__throw_", "__cxa_guard_"});
  return !known && !OnlyComputes(import);
}

bool OutlivesItsDestructors(const std::vector<Import>& imports) {
  const auto calls = [&](Names prefixes) {
    return std::ranges::any_of(imports,
                               [&](const Import& import) { return StartsWithOneOf(import, prefixes); });
  };
  // The mangled names are std::thread's.
  const bool starts_threads = calls({"pthread_create", "thrd_create", "_ZNSt6thread15_M_start_thread"});
  const bool joins = calls({"pthread_join", "thrd_join", "_ZNSt6thread4join"});
  const bool detaches =
      calls({"pthread_detach", "pthread_attr_setdetachstate", "thrd_detach", "_ZNSt6thread6detach"});
  const bool handles_signals = calls({"signal", "sigaction", "__sysv_signal", "timer_create"});
  const bool runs_as_threads_end = calls({"__cxa_thread_atexit", "pthread_key_create", "tss_create"});
  return (starts_threads && !joins) || detaches || handles_signals || runs_as_threads_end;
}

}  // namespace hone::jit
