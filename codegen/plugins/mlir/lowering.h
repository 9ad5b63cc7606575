// The steps from an MLIR module to LLVM IR. One that fails returns false or null, having emitted a
// diagnostic.
#pragma once

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/IR/BuiltinOps.h>

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace hone::plugin {

// `pipeline` is in the syntax of `mlir-opt --pass-pipeline`, with builtin.module around it or without.
bool RunPasses(mlir::ModuleOp module, llvm::StringRef pipeline);

// Turns the host's GPU operations into plain ones and calls. Returns the kernels that it launches, by their
// numbers. With `bare_pointers`, a kernel gets a memref as one pointer.
std::vector<mlir::gpu::GPUFuncOp> RewriteHost(mlir::ModuleOp module, bool bare_pointers);

// Source that is written for SPIR-V names memory by its storage classes. These become what every route takes.
void DropStorageClasses(mlir::ModuleOp module);

// `holder` has one gpu.module. The result is a module for NVPTX, with kernels under their own names.
std::unique_ptr<llvm::Module> LowerViaSpirv(mlir::ModuleOp holder, llvm::LLVMContext& context);

}  // namespace hone::plugin
