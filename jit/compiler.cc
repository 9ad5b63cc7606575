#include "jit/compiler.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

#include <map>

#include "jit/code_generator.h"
#include "jit/error.h"
#include "jit/optimizer.h"

namespace hone::jit {
namespace {

// A context keeps every constant and type it has seen, so it is replaced after this many modules.
constexpr int kModulesPerContext = 64;

// Without a handler, LLVM exits the process on an error.
class ErrorCollector : public llvm::DiagnosticHandler {
 public:
  explicit ErrorCollector(std::string& errors) : errors_(errors) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& diagnostic) override {
    if (diagnostic.getSeverity() != llvm::DS_Error) return true;
    llvm::raw_string_ostream stream(errors_);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    diagnostic.print(printer);
    return true;
  }

 private:
  std::string& errors_;
};

}  // namespace

class Compiler::Workshop {
 public:
  std::string Compile(const ModuleBuilder& build, const Machine& machine, const CompileOptions& options) {
    if (modules_++ % kModulesPerContext == 0) {
      context_ = std::make_unique<llvm::LLVMContext>();
      context_->setDiagnosticHandler(std::make_unique<ErrorCollector>(errors_));
    }
    std::unique_ptr<llvm::TargetMachine>& target = targets_[{machine, options.level}];
    if (!target) target = CreateTargetMachine(machine, options.level);

    llvm::Module module("hone", *context_);
    module.setTargetTriple(target->getTargetTriple());
    module.setDataLayout(target->createDataLayout());
    build(module);
    Optimize(module, *target, options);
    std::string code = options.generates_code ? GenerateCode(module, *target, options) : "";
    if (!errors_.empty()) throw Error("LLVM failed: " + errors_);
    if (options.hooks.after_code_generation) options.hooks.after_code_generation(code);
    return code;
  }

 private:
  std::string errors_;
  std::unique_ptr<llvm::LLVMContext> context_;
  int modules_ = 0;
  std::map<std::pair<Machine, Level>, std::unique_ptr<llvm::TargetMachine>> targets_;
};

Compiler::Compiler() = default;
Compiler::~Compiler() = default;

std::string Compiler::Compile(const ModuleBuilder& build, const Machine& machine,
                              const CompileOptions& options) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<Workshop>());
  std::unique_ptr<Workshop> workshop = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  // A workshop that throws is dropped.
  std::string code = workshop->Compile(build, machine, options);
  lock.lock();
  idle_.push_back(std::move(workshop));
  return code;
}

ModuleBuilder FromText(std::string ir) {
  return [ir = std::move(ir)](llvm::Module& module) {
    llvm::SMDiagnostic diagnostic;
    if (llvm::parseAssemblyInto(llvm::MemoryBufferRef(ir, "IR"), &module, nullptr, diagnostic)) {
      throw Error("line " + std::to_string(diagnostic.getLineNo()) +
                  " of the LLVM IR: " + diagnostic.getMessage().str());
    }
  };
}

std::string ToText(const llvm::Module& module) {
  std::string text;
  llvm::raw_string_ostream(text) << module;
  return text;
}

}  // namespace hone::jit
