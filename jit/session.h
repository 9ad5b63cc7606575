// Object code to callable.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace llvm::jitlink {
class JITLinkMemoryManager;
}

namespace hone::jit {

struct SessionOptions {
  bool register_with_gdb = false;
  bool register_with_perf = false;  // writes a jitdump file, for `perf inject --jit`
  // Where code and data are placed. It must outlive the session. Null: pages from the system.
  llvm::jitlink::JITLinkMemoryManager* memory_manager = nullptr;
};

// One linked object. It may outlive its Session. Destroying it runs the destructors and exit handlers that it
// registered, and frees the code, each unless the functions that it calls make that unsafe: see imports.h.
class LoadedCode {
 public:
  // The address of a global function or variable. Throws Error if there is none of that name.
  void* Find(const std::string& name) const;

  template <typename Function>
  Function* FindFunction(const std::string& name) const {
    return reinterpret_cast<Function*>(Find(name));
  }

 private:
  friend class Session;

  struct Library;
  struct Release {
    void operator()(Library* library) const;
  };

  std::unique_ptr<Library, Release> library_;
  std::map<std::string, void*> symbols_;
};

// One ORC session, which any number of threads may link into at once. Each object has its own
// namespace, so many may define the same names.
class Session {
 public:
  explicit Session(const SessionOptions& options = {});

  // Adds or replaces a symbol for objects loaded from now on. The registry starts with libm and the
  // half-precision helpers. Names it lacks are sought in the process.
  void Register(const std::string& name, void* address);

  // Loads a shared library for good, and adds its symbols to the registry, after those registered by name.
  // Throws UndefinedSymbol.
  void Link(const std::string& library);

  // Throws Error, naming any symbol that cannot be resolved.
  LoadedCode Load(std::string_view object);

 private:
  friend class LoadedCode;
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace hone::jit
