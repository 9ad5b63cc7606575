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
#include <filesystem>
#include <mutex>

#include "codegen/plugins/plugin.h"

namespace hone::plugin {
namespace {

constexpr size_t kMostSetups = 16;
constexpr unsigned kMostErrors = 3;

using FileSystem = llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem>;

std::string Normal(const llvm::Twine& path) {
  return std::filesystem::absolute(path.str()).lexically_normal();
}

// The disk, which notes a file that is found outside the compiler's own folders. A request brings every file
// that its identity covers, so such a one could change unnoticed.
class WatchedDisk : public llvm::vfs::ProxyFileSystem {
 public:
  explicit WatchedDisk(std::vector<std::string> own_folders)
      : ProxyFileSystem(llvm::vfs::getRealFileSystem()), own_folders_(std::move(own_folders)) {}

  llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override {
    llvm::ErrorOr<llvm::vfs::Status> found = ProxyFileSystem::status(path);
    if (found && found->isRegularFile()) Note(path);
    return found;
  }

  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(const llvm::Twine& path) override {
    auto file = ProxyFileSystem::openFileForRead(path);
    if (file && llvm::sys::fs::is_regular_file(path)) Note(path);
    return file;
  }

  const std::string& stray() const { return stray_; }

 private:
  void Note(const llvm::Twine& path) {
    const std::string file = Normal(path);
    if (std::ranges::none_of(own_folders_,
                             [&](const std::string& folder) { return file.starts_with(folder); }))
      stray_ = file;
  }

  std::vector<std::string> own_folders_;
  std::string stray_;
};

// Those that the driver adds by itself or by its installation's configuration, each with its final slash.
std::vector<std::string> OwnFolders(const Request& request, const std::vector<std::string>& front_end_words) {
  const bool configures = std::ranges::any_of(
      request.arguments, [](const std::string& argument) { return argument.starts_with("--config"); });
  std::vector<std::string> folders;
  for (size_t i = 1; i < front_end_words.size(); ++i) {
    const std::string& flag = front_end_words[i - 1];
    const std::string& folder = front_end_words[i];
    const bool installed =
        flag == "-isystem" && !configures && !llvm::is_contained(request.arguments, folder);
    if (installed ||
        llvm::is_contained({"-internal-isystem", "-internal-externc-isystem", "-resource-dir"}, flag))
      folders.push_back(Normal(folder + "/"));
  }
  return folders;
}

FileSystem Overlay(const Request& request, FileSystem disk) {
  const auto memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto overlay = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(std::move(disk));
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
  std::vector<std::string> own_folders;
  std::optional<clang::PrecompiledPreamble> preamble;
};

void MakeSetup(const Request& request, Setup& setup) {
  if (!llvm::sys::fs::exists(HONE_CLANG_HEADERS)) {
    setup.error = "clang's own headers are not in " HONE_CLANG_HEADERS "; install clang-22";
    return;
  }
  const FileSystem files = Overlay(request, llvm::vfs::getRealFileSystem());
  std::vector<const char*> words = {HONE_CLANG_PROGRAM};
  for (const std::string& argument : request.arguments) words.push_back(argument.c_str());
  words.insert(words.end(), {"-w", "-Xclang", "-disable-llvm-passes", request.files[0].path.c_str()});
  Diagnostics diagnostics(setup.error);
  std::vector<std::string> front_end_words;
  setup.invocation = clang::createInvocation(
      words, {.Diags = diagnostics.Engine(*files), .VFS = files, .CC1Args = &front_end_words});
  setup.own_folders = OwnFolders(request, front_end_words);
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
    const auto disk = llvm::makeIntrusiveRefCnt<WatchedDisk>(setup.own_folders);
    auto built = clang::PrecompiledPreamble::Build(
        *setup.invocation, main.get(), {end, /*PreambleEndsAtStartOfLine=*/true}, quiet.Engine(*files),
        Overlay(request, disk), std::make_shared<clang::PCHContainerOperations>(),
        /*StoreInMemory=*/true, "", watcher);
    if (built && watcher.independent && errors.empty() && disk->stray().empty()) {
      setup.preamble = std::move(*built);
      return;
    }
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
  const auto disk = llvm::makeIntrusiveRefCnt<WatchedDisk>(setup->own_folders);
  FileSystem files = Overlay(request, disk);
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
  if (!module) {
    if (reply.error.empty()) reply.error = "clang failed";
    return;
  }
  if (!disk->stray().empty()) {
    reply.error = "the compiler read " + disk->stray() +
                  ", which hone did not find when it read the problem, so a change to it would go unnoticed; "
                  "name it in the kernel's file, as in: #if __has_include(\"" +
                  disk->stray() + "\")";
    return;
  }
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
