#include "jit/session.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Debugging/ELFDebugObjectPlugin.h>
#include <llvm/ExecutionEngine/Orc/Debugging/PerfSupportPlugin.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderPerf.h>

#include <llvm/ExecutionEngine/Orc/EHFrameRegistrationPlugin.h>
#include <algorithm>
#include <atomic>
#include <mutex>

#include "jit/exit_handlers.h"
#include "jit/float_mode.h"
#include "jit/imports.h"
#include "jit/llvm_error.h"
#include "jit/support_symbols.h"

namespace hone::jit {
namespace {

namespace orc = llvm::orc;

// ORC reports why a link failed apart from the failure itself, on the thread that links.
thread_local std::string link_problems;

// Holds code whose addresses the process may still use.
void KeepForGood(std::shared_ptr<void> code) {
  static std::mutex mutex;
  static auto* const kept = new std::vector<std::shared_ptr<void>>;
  const std::scoped_lock lock(mutex);
  kept->push_back(std::move(code));
}

}  // namespace

struct Session::State {
  explicit State(const SessionOptions& options)
      : session(Check(
            orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()),
            "cannot start the JIT")),
        linker(session, options.memory_manager != nullptr ? *options.memory_manager
                                                          : session.getExecutorProcessControl().getMemMgr()) {
    session.setErrorReporter(
        [](llvm::Error error) { link_problems += llvm::toString(std::move(error)) + "; "; });
    registry["__cxa_atexit"] = reinterpret_cast<void*>(&ExitHandlers::Register);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { llvm::consumeError(session.endSession()); }

  void* Resolve(const std::string& name) {
    const std::scoped_lock lock(mutex);
    const auto found = registry.find(name);
    if (found != registry.end()) return found->second;
    for (void* library : linked) {
      if (void* address = dlsym(library, name.c_str())) return address;
    }
    return dlsym(RTLD_DEFAULT, name.c_str());
  }

  bool IsRegistered(const std::string& name) {
    const std::scoped_lock lock(mutex);
    return registry.contains(name);
  }

  orc::ExecutionSession session;
  orc::ObjectLinkingLayer linker;
  std::atomic<uint64_t> libraries = 0;
  std::mutex mutex;
  std::map<std::string, void*> registry = SupportSymbols();
  std::vector<void*> linked;
};

// An object's place in the session. Destroying it frees the code.
struct LoadedCode::Library {
  explicit Library(std::shared_ptr<Session::State> owner)
      : state(std::move(owner)),
        dylib(state->session.createBareJITDylib(std::to_string(state->libraries++))) {}
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() {
    llvm::consumeError(state->session.removeJITDylib(dylib));
    state->session.getSymbolStringPool()->clearDeadEntries();
  }

  std::shared_ptr<Session::State> state;
  orc::JITDylib& dylib;
  ExitHandlers exit_handlers;
  bool runs_exit_handlers = false;
  bool stays_loaded = false;
};

void LoadedCode::Release::operator()(Library* library) const {
  std::shared_ptr<Library> owned(library);
  if (owned->runs_exit_handlers) owned->exit_handlers.Run();
  if (owned->stays_loaded) KeepForGood(std::move(owned));
}

Session::Session(const SessionOptions& options) : state_(std::make_shared<State>(options)) {
  state_->linker.addPlugin(
      Check(orc::EHFrameRegistrationPlugin::Create(state_->session), "cannot start the JIT"));
  if (options.register_with_gdb) {
    llvm::Error error = llvm::Error::success();
    auto plugin = std::make_shared<orc::ELFDebugObjectPlugin>(state_->session, /*RequireDebugSections=*/false,
                                                              /*AutoRegisterCode=*/true, error);
    Check(std::move(error), "cannot register code with GDB");
    state_->linker.addPlugin(std::move(plugin));
  }
  if (options.register_with_perf) {
    state_->linker.addPlugin(std::make_shared<orc::PerfSupportPlugin>(
        state_->session.getExecutorProcessControl(),
        orc::ExecutorAddr::fromPtr(&llvm_orc_registerJITLoaderPerfStart),
        orc::ExecutorAddr::fromPtr(&llvm_orc_registerJITLoaderPerfEnd),
        orc::ExecutorAddr::fromPtr(&llvm_orc_registerJITLoaderPerfImpl), /*EmitDebugInfo=*/false,
        /*EmitUnwindInfo=*/false));
  }
}

void Session::Register(const std::string& name, void* address) {
  const std::scoped_lock lock(state_->mutex);
  state_->registry[name] = address;
}

void Session::Link(const std::string& library) {
  // A library built with -ffast-math flushes subnormals in the thread that loads it.
  const FloatModeGuard float_mode;
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw UndefinedSymbol(std::string("cannot link ") + dlerror());
  const std::scoped_lock lock(state_->mutex);
  if (std::ranges::count(state_->linked, handle) == 0) state_->linked.push_back(handle);
}

LoadedCode Session::Load(std::string_view object) {
  const std::string doing = "cannot link the object";
  orc::ExecutionSession& session = state_->session;
  std::unique_ptr<llvm::MemoryBuffer> buffer = llvm::MemoryBuffer::getMemBufferCopy(object, "hone");
  const std::vector<Import> imports = ImportsOf(object);
  orc::SymbolMap addresses;
  for (const auto& [name, weak] : imports) {
    if (void* address = state_->Resolve(name)) {
      addresses[session.intern(name)] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    } else if (!weak) {
      throw UndefinedSymbol("undefined symbol '" + name +
                            "': it is neither registered, nor in a linked library or this process");
    }
  }
  orc::SymbolLookupSet exports;
  for (const std::string& name : ExportsOf(object)) exports.add(session.intern(name));

  LoadedCode code;
  code.library_.reset(new LoadedCode::Library(state_));
  LoadedCode::Library& library = *code.library_;
  if (!addresses.empty()) Check(library.dylib.define(orc::absoluteSymbols(std::move(addresses))), doing);
  Check(state_->linker.add(library.dylib, std::move(buffer)), doing);
  link_problems.clear();
  auto linked =
      session.lookup(orc::makeJITDylibSearchOrder(&library.dylib, orc::JITDylibLookupFlags::MatchAllSymbols),
                     std::move(exports));
  for (const auto& [name, symbol] : Check(std::move(linked), link_problems + doing)) {
    code.symbols_[(*name).str()] = symbol.getAddress().toPtr<void*>();
  }

  if (const auto handle = code.symbols_.find(ExitHandlers::kHandleName); handle != code.symbols_.end()) {
    *static_cast<ExitHandlers**>(handle->second) = &library.exit_handlers;
    library.runs_exit_handlers = !OutlivesItsDestructors(imports);
  }
  library.stays_loaded = std::ranges::any_of(imports, [&](const Import& import) {
    return !state_->IsRegistered(import.name) && MayKeepAddresses(import);
  });
  return code;
}

void* LoadedCode::Find(const std::string& name) const {
  const auto found = symbols_.find(name);
  if (found == symbols_.end()) throw Error("the object defines no symbol '" + name + "'");
  return found->second;
}

}  // namespace hone::jit
