#include "jit/session.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Debugging/ELFDebugObjectPlugin.h>
#include <llvm/ExecutionEngine/Orc/Debugging/PerfSupportPlugin.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderPerf.h>
#include <llvm/Object/ObjectFile.h>

#include <llvm/ExecutionEngine/Orc/EHFrameRegistrationPlugin.h>
#include <algorithm>
#include <atomic>
#include <mutex>

#include "jit/llvm_error.h"
#include "jit/support_symbols.h"

namespace hone::jit {
namespace {

namespace orc = llvm::orc;

// ORC reports why a link failed apart from the failure itself, on the thread that links.
thread_local std::string link_problems;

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

  orc::ExecutionSession session;
  orc::ObjectLinkingLayer linker;
  std::atomic<uint64_t> libraries = 0;
  std::mutex mutex;
  std::map<std::string, void*> registry = SupportSymbols();
  std::vector<void*> linked;
};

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
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw UndefinedSymbol(std::string("cannot link ") + dlerror());
  const std::scoped_lock lock(state_->mutex);
  if (std::ranges::count(state_->linked, handle) == 0) state_->linked.push_back(handle);
}

LoadedCode Session::Load(std::string_view object) {
  const std::string doing = "cannot link the object";
  orc::ExecutionSession& session = state_->session;
  std::unique_ptr<llvm::MemoryBuffer> buffer = llvm::MemoryBuffer::getMemBufferCopy(object, "hone");
  orc::SymbolMap imports;
  orc::SymbolLookupSet exports;
  const auto file = Check(llvm::object::ObjectFile::createObjectFile(*buffer), doing);
  for (const llvm::object::SymbolRef& symbol : file->symbols()) {
    const uint32_t flags = Check(symbol.getFlags(), doing);
    const std::string name = Check(symbol.getName(), doing).str();
    if ((flags & llvm::object::SymbolRef::SF_Global) == 0 || name == "_GLOBAL_OFFSET_TABLE_") continue;
    if ((flags & llvm::object::SymbolRef::SF_Undefined) == 0) {
      exports.add(session.intern(name));
    } else if (void* address = state_->Resolve(name)) {
      imports[session.intern(name)] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    } else if ((flags & llvm::object::SymbolRef::SF_Weak) == 0) {
      throw UndefinedSymbol("undefined symbol '" + name +
                            "': it is neither registered, nor in a linked library or this process");
    }
  }

  orc::JITDylib& library = session.createBareJITDylib(std::to_string(state_->libraries++));
  LoadedCode code;
  code.library_ = {&library, [state = state_](void* removed) {
                     llvm::consumeError(state->session.removeJITDylib(*static_cast<orc::JITDylib*>(removed)));
                     state->session.getSymbolStringPool()->clearDeadEntries();
                   }};
  if (!imports.empty()) Check(library.define(orc::absoluteSymbols(std::move(imports))), doing);
  Check(state_->linker.add(library, std::move(buffer)), doing);
  link_problems.clear();
  auto linked = session.lookup(
      orc::makeJITDylibSearchOrder(&library, orc::JITDylibLookupFlags::MatchAllSymbols), std::move(exports));
  for (const auto& [name, symbol] : Check(std::move(linked), link_problems + doing)) {
    code.symbols_[(*name).str()] = symbol.getAddress().toPtr<void*>();
  }
  return code;
}

void* LoadedCode::Find(const std::string& name) const {
  const auto found = symbols_.find(name);
  if (found == symbols_.end()) throw Error("the object defines no symbol '" + name + "'");
  return found->second;
}

}  // namespace hone::jit
