// C, C++ and CUDA to unoptimised bitcode.
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Driver/CreateInvocationFromArgs.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/PrecompiledPreamble.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <mutex>

#include "codegen/plugins/plugin.h"

namespace hone::plugin {
namespace {

constexpr size_t kMostSetups = 16;
constexpr unsigned kMostErrors = 3;

using FileSystem = llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem>;

FileSystem Overlay(const Request& request) {
  const auto memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto overlay =
      llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(llvm::vfs::getRealFileSystem());
  overlay->pushOverlay(memory);
  for (const File& file : request.files)
    memory->addFile(file.path, 0, llvm::MemoryBuffer::getMemBuffer(file.text, file.path));
  return overlay;
}

class Diagnostics {
 public:
  explicit Diagnostics(std::string& text) : stream_(text), printer_(stream_, options_) {}

  llvm::IntrusiveRefCntPtr<clang::DiagnosticsEngine> Engine(llvm::vfs::FileSystem& files) {
    options_.ErrorLimit = kMostErrors;
    options_.IgnoreWarnings = true;
    return clang::CompilerInstance::createDiagnostics(files, options_, &printer_, /*ShouldOwnClient=*/false);
  }
  clang::DiagnosticConsumer& printer() { return printer_; }

 private:
  clang::DiagnosticOptions options_;
  llvm::raw_string_ostream stream_;
  clang::TextDiagnosticPrinter printer_;
};

// The offsets at which a preamble could end: after each #include among the directives that the text starts
// with, up to one that names a macro.
std::vector<unsigned> PreambleEnds(const Request& request, const clang::LangOptions& language) {
  const std::string_view text = request.files[0].text;
  clang::Lexer lexer(clang::SourceLocation(), language, text.begin(), text.begin(), text.end());
  std::vector<unsigned> ends;
  llvm::StringRef directive = "none";
  int depth = 0;
  for (clang::Token token; !lexer.LexFromRawLexer(token);) {
    if (token.isAtStartOfLine()) {
      if (depth == 0 && directive == "include")
        ends.push_back(lexer.getCurrentBufferOffset() - token.getLength());
      if (token.isNot(clang::tok::hash)) break;
      directive = "";
    } else if (token.is(clang::tok::raw_identifier)) {
      if (request.macros.contains(token.getRawIdentifier().str())) break;
      if (!directive.empty()) continue;
      directive = token.getRawIdentifier();
      depth += (directive.starts_with("if") ? 1 : 0) - (directive == "endif" ? 1 : 0);
    }
  }
  return ends;
}

// Headers that never name a parameter are the same for every configuration.
class MacroWatcher : public clang::PreambleCallbacks {
 public:
  explicit MacroWatcher(const Request& request) : request_(request) {}

  void AfterExecute(clang::CompilerInstance& compiler) override {
    const clang::IdentifierTable& seen = compiler.getPreprocessor().getIdentifierTable();
    independent = std::ranges::none_of(
        request_.macros, [&](const auto& macro) { return seen.find(macro.first) != seen.end(); });
  }

  bool independent = false;

 private:
  const Request& request_;
};

// What the configurations of a problem share.
struct Setup {
  std::once_flag made;
  std::string error;
  std::unique_ptr<clang::CompilerInvocation> invocation;
  std::optional<clang::PrecompiledPreamble> preamble;
};

void MakeSetup(const Request& request, Setup& setup) {
  if (!llvm::sys::fs::exists(HONE_CLANG_HEADERS)) {
    setup.error = "clang's own headers are not in " HONE_CLANG_HEADERS "; install clang-22";
    return;
  }
  const FileSystem files = Overlay(request);
  std::vector<const char*> words = {HONE_CLANG_PROGRAM};
  for (const std::string& argument : request.arguments) words.push_back(argument.c_str());
  words.insert(words.end(), {"-w", "-Xclang", "-disable-llvm-passes", request.files[0].path.c_str()});
  Diagnostics diagnostics(setup.error);
  setup.invocation = clang::createInvocation(words, {.Diags = diagnostics.Engine(*files), .VFS = files});
  if (!setup.invocation && setup.error.empty()) setup.error = "clang does not take these CompilerOptions";
  if (!setup.error.empty()) return;
  setup.invocation->getFrontendOpts().DisableFree = setup.invocation->getCodeGenOpts().DisableFree = false;
  setup.invocation->getDiagnosticOpts().ShowCarets = false;
  setup.invocation->getDiagnosticOpts().ErrorLimit = kMostErrors;

  const auto main = llvm::MemoryBuffer::getMemBuffer(request.files[0].text, request.files[0].path);
  const std::vector<unsigned> ends = PreambleEnds(request, setup.invocation->getLangOpts());
  for (const unsigned end : llvm::reverse(ends)) {
    std::string errors;
    Diagnostics quiet(errors);
    MacroWatcher watcher(request);
    auto built = clang::PrecompiledPreamble::Build(
        *setup.invocation, main.get(), {end, /*PreambleEndsAtStartOfLine=*/true}, quiet.Engine(*files), files,
        std::make_shared<clang::PCHContainerOperations>(),
        /*StoreInMemory=*/true, "", watcher);
    if (built && watcher.independent && errors.empty()) return void(setup.preamble = std::move(*built));
  }
}

std::shared_ptr<const Setup> SetupFor(const Request& request) {
  static std::mutex mutex;
  static auto* const setups = new std::map<std::vector<std::string>, std::shared_ptr<Setup>>;
  std::vector<std::string> key = request.arguments;
  key.insert(key.end(), {request.key, request.files[0].path});
  std::unique_lock lock(mutex);
  if (setups->size() == kMostSetups && !setups->contains(key)) setups->clear();
  const std::shared_ptr<Setup> setup = setups->try_emplace(key, std::make_shared<Setup>()).first->second;
  lock.unlock();
  std::call_once(setup->made, [&] { MakeSetup(request, *setup); });
  return setup;
}

void Compile(const Request& request, Reply& reply) {
  const std::shared_ptr<const Setup> setup = SetupFor(request);
  reply.error = setup->error;
  if (!reply.error.empty()) return;
  FileSystem files = Overlay(request);
  const auto invocation = std::make_shared<clang::CompilerInvocation>(*setup->invocation);
  for (const auto& [name, value] : request.macros)
    invocation->getPreprocessorOpts().addMacroDef(name + "=" + value);
  const auto main = llvm::MemoryBuffer::getMemBuffer(request.files[0].text, request.files[0].path);
  invocation->getPreprocessorOpts().RetainRemappedFileBuffers = true;
  if (setup->preamble) setup->preamble->AddImplicitPreamble(*invocation, files, main.get());

  Diagnostics diagnostics(reply.error);
  clang::CompilerInstance compiler(invocation);
  compiler.setVirtualFileSystem(files);
  compiler.createDiagnostics(&diagnostics.printer(), /*ShouldOwnClient=*/false);
  llvm::LLVMContext context;
  clang::EmitLLVMOnlyAction action(&context);
  const std::unique_ptr<llvm::Module> module = compiler.ExecuteAction(action) ? action.takeModule() : nullptr;
  if (!module) return void(reply.error = reply.error.empty() ? "clang failed" : reply.error);
  reply.error.clear();
  llvm::raw_string_ostream stream(reply.bitcode);
  llvm::WriteBitcodeToFile(*module, stream);
  if (invocation->getLangOpts().OpenMP != 0) reply.libraries.emplace_back(HONE_LLVM_LIBRARIES "/libomp.so");
}

}  // namespace
}  // namespace hone::plugin

void hone_translate(const hone::plugin::Request& request, hone::plugin::Reply& reply) {
  hone::plugin::Compile(request, reply);
}
