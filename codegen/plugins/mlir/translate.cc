// MLIR to bitcode for the host and, if it launches kernels, for the device.
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/InitAllDialects.h>
#include <mlir/InitAllExtensions.h>
#include <mlir/InitAllPasses.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Pass/PassRegistry.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>

#include "codegen/abi.h"
#include "codegen/plugins/mlir/lowering.h"
#include "codegen/plugins/plugin.h"

namespace hone::plugin {
namespace {

namespace gpu = mlir::gpu;

constexpr const char* kToLoops =
    "gpu-launch-sink-index-computations,gpu-kernel-outlining,convert-linalg-to-loops,convert-vector-to-scf,"
    "canonicalize,"
    "fold-memref-alias-ops,lower-affine";
constexpr const char* kToBranches = "expand-strided-metadata,lower-affine,convert-scf-to-cf,arith-expand";
constexpr const char* kHostToLlvm =
    "convert-vector-to-llvm,convert-math-to-llvm,convert-math-to-libm,convert-to-llvm,reconcile-unrealized-"
    "casts";
constexpr const char* kDeviceToLlvm = "gpu.module(convert-gpu-to-nvvm),reconcile-unrealized-casts";

const mlir::DialectRegistry& Registry() {
  static const auto* const registry = [] {
    auto* all = new mlir::DialectRegistry;
    mlir::registerAllPasses();
    mlir::registerAllDialects(*all);
    mlir::registerAllExtensions(*all);
    mlir::registerBuiltinDialectTranslation(*all);
    mlir::registerGPUDialectTranslation(*all);
    mlir::registerLLVMDialectTranslation(*all);
    mlir::registerNVVMDialectTranslation(*all);
    return all;
  }();
  return *registry;
}

std::string Bitcode(const llvm::Module& module) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::WriteBitcodeToFile(module, stream);
  return bytes;
}

std::vector<Operand> Describe(mlir::TypeRange types) {
  std::vector<Operand> operands;
  for (mlir::Type type : types) {
    Operand& operand = operands.emplace_back();
    if (auto memref = mlir::dyn_cast<mlir::MemRefType>(type); memref && memref.getLayout().isIdentity()) {
      operand = {"", memref.getShape().vec(), true};
      type = memref.getElementType();
    }
    llvm::raw_string_ostream(operand.element) << type;
  }
  return operands;
}

bool ChooseFunction(mlir::ModuleOp module, const std::string& name, Reply& reply) {
  std::vector<mlir::func::FuncOp> defined;
  for (mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>()) {
    if (!function.isDeclaration() && function.isPublic()) defined.push_back(function);
  }
  auto chosen = module.lookupSymbol<mlir::func::FuncOp>(name.empty() ? "main" : name);
  if (!chosen && name.empty() && defined.size() == 1) chosen = defined[0];
  if (!chosen || chosen.isDeclaration()) {
    mlir::InFlightDiagnostic error = mlir::emitError(module.getLoc());
    error << "there is no function '" << (name.empty() ? "main" : name) << "'; the public ones are:";
    for (mlir::func::FuncOp function : defined) error << " " << function.getName();
    return false;
  }
  chosen.setPublic();
  reply.function = chosen.getName();
  reply.parameters = Describe(chosen.getArgumentTypes());
  reply.results = Describe(chosen.getResultTypes());
  return true;
}

std::unique_ptr<llvm::Module> LowerViaNvvm(mlir::ModuleOp holder, llvm::LLVMContext& context) {
  if (!RunPasses(holder, kToBranches) || !RunPasses(holder, kDeviceToLlvm)) return nullptr;
  return mlir::translateModuleToLLVMIR(&holder.getBody()->front(), context);
}

// Takes each gpu.module out of `module`, and links their kernels, under their numbers, into `device`.
bool LowerDevice(mlir::ModuleOp module, const std::vector<gpu::GPUFuncOp>& kernels, bool via_spirv,
                 llvm::Module& device) {
  std::map<mlir::Operation*, std::map<std::string, size_t>> numbers;
  for (size_t i = 0; i < kernels.size(); ++i)
    numbers[kernels[i]->getParentOp()][gpu::GPUFuncOp(kernels[i]).getName().str()] = i;
  for (gpu::GPUModuleOp part : llvm::make_early_inc_range(module.getOps<gpu::GPUModuleOp>())) {
    const std::map<std::string, size_t> launched = numbers[part];
    mlir::OwningOpRef<mlir::ModuleOp> holder = mlir::ModuleOp::create(part.getLoc());
    part->moveBefore(holder->getBody(), holder->getBody()->end());
    if (launched.empty()) continue;
    std::unique_ptr<llvm::Module> lowered =
        (via_spirv ? LowerViaSpirv : LowerViaNvvm)(*holder, device.getContext());
    if (!lowered) return false;
    for (llvm::Function& function : *lowered) {
      const auto found = launched.find(function.getName().str());
      if (found != launched.end()) {
        function.setName(kGpuKernelPrefix + std::to_string(found->second));
        function.setCallingConv(llvm::CallingConv::PTX_Kernel);
      } else if (!function.isDeclaration()) {
        function.setLinkage(llvm::GlobalValue::InternalLinkage);
      }
    }
    if (llvm::Linker::linkModules(device, std::move(lowered))) return false;
  }
  return true;
}

bool Lower(const Request& request, Reply& reply) {
  mlir::MLIRContext context(Registry(), mlir::MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(request.files[0].text, request.files[0].path),
                             {});
  llvm::raw_string_ostream errors(reply.error);
  const mlir::SourceMgrDiagnosticHandler handler(sources, &context, errors);
  const mlir::OwningOpRef<mlir::ModuleOp> module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  if (module) DropStorageClasses(*module);
  if (!module || !RunPasses(*module, request.passes) || !ChooseFunction(*module, request.function, reply) ||
      !RunPasses(*module, kToLoops))
    return false;

  const std::vector<gpu::GPUFuncOp> kernels = RewriteHost(*module, request.via_spirv);
  llvm::LLVMContext llvm_context;
  llvm::Module device("device", llvm_context);
  if (llvm::is_contained(kernels, nullptr) || !LowerDevice(*module, kernels, request.via_spirv, device) ||
      !RunPasses(*module, kToBranches) || !RunPasses(*module, kHostToLlvm))
    return false;
  const std::unique_ptr<llvm::Module> host = mlir::translateModuleToLLVMIR(*module, llvm_context);
  if (!host) return false;
  reply.bitcode = Bitcode(*host);
  reply.kernels = static_cast<int>(kernels.size());
  reply.device_bitcode = Bitcode(device);
  // MLIR's own libraries print, and copy between layouts.
  const auto is_foreign = [](const llvm::Function& function) {
    return function.isDeclaration() && !function.isIntrinsic() && !function.getName().starts_with("hone");
  };
  if (llvm::any_of(*host, is_foreign)) {
    reply.libraries = {HONE_LLVM_LIBRARIES "/libmlir_c_runner_utils.so." HONE_LLVM_SOVERSION,
                       HONE_LLVM_LIBRARIES "/libmlir_runner_utils.so." HONE_LLVM_SOVERSION};
  }
  return true;
}

}  // namespace

bool RunPasses(mlir::ModuleOp module, llvm::StringRef pipeline) {
  if (pipeline.consume_front("builtin.module(")) pipeline.consume_back(")");
  mlir::PassManager passes(module.getContext(), "builtin.module");
  std::string problem;
  llvm::raw_string_ostream stream(problem);
  if (mlir::succeeded(mlir::parsePassPipeline(pipeline, passes, stream)))
    return mlir::succeeded(passes.run(module));
  mlir::emitError(module.getLoc()) << problem;
  return false;
}

}  // namespace hone::plugin

void hone_translate(const hone::plugin::Request& request, hone::plugin::Reply& reply) {
  if (hone::plugin::Lower(request, reply)) return reply.error.clear();
  if (reply.error.empty()) reply.error = "MLIR cannot lower " + request.files[0].path;
}
