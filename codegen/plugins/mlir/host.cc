// All of the host function's memory is the host's, and every launch is over before the next operation.
#include <mlir/AsmParser/AsmParser.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

#include "codegen/abi.h"
#include "codegen/plugins/mlir/lowering.h"
#include "codegen/plugins/plugin.h"

namespace hone::plugin {
namespace {

namespace arith = mlir::arith;
namespace gpu = mlir::gpu;
namespace memref = mlir::memref;
using Builder = mlir::ImplicitLocOpBuilder;

void Call(Builder& b, mlir::ModuleOp module, const std::string& name, mlir::ValueRange operands) {
  auto function = module.lookupSymbol<mlir::func::FuncOp>(name);
  if (!function) {
    function = mlir::func::FuncOp::create(b.getLoc(), name, b.getFunctionType(operands.getTypes(), {}));
    function.setPrivate();
    module.push_back(function);
  }
  mlir::func::CallOp::create(b, function, operands);
}

// Returns the buffer's address.
mlir::Value Share(Builder& b, mlir::ModuleOp module, mlir::Value buffer) {
  auto metadata = memref::ExtractStridedMetadataOp::create(b, buffer);
  const mlir::Value one = arith::ConstantIndexOp::create(b, 1);
  mlir::Value end = arith::AddIOp::create(b, metadata.getOffset(), one);
  for (const auto [size, stride] : llvm::zip(metadata.getSizes(), metadata.getStrides()))
    end =
        arith::AddIOp::create(b, end, arith::MulIOp::create(b, arith::SubIOp::create(b, size, one), stride));
  const mlir::Type element = mlir::cast<mlir::MemRefType>(buffer.getType()).getElementType();
  const mlir::Value bytes = arith::ConstantIndexOp::create(b, mlir::DataLayout(module).getTypeSize(element));
  const mlir::Value address = memref::ExtractAlignedPointerAsIndexOp::create(b, buffer);
  Call(b, module, kGpuShareName, {address, arith::MulIOp::create(b, end, bytes)});
  return address;
}

void Launch(Builder& b, mlir::ModuleOp module, gpu::LaunchFuncOp launch, size_t number, bool bare_pointers) {
  const gpu::KernelDim3 blocks = launch.getGridSizeOperandValues();
  const gpu::KernelDim3 threads = launch.getBlockSizeOperandValues();
  mlir::Value shared_bytes = launch.getDynamicSharedMemorySize();
  if (!shared_bytes) shared_bytes = arith::ConstantIntOp::create(b, 0, 32);
  std::vector<mlir::Value> operands = {blocks.x,  blocks.y,  blocks.z,    threads.x,
                                       threads.y, threads.z, shared_bytes};
  for (mlir::Value operand : launch.getKernelOperands()) {
    if (mlir::isa<mlir::MemRefType>(operand.getType())) {
      const mlir::Value address = Share(b, module, operand);
      if (bare_pointers) {
        // Only the LLVM dialect has a pointer.
        mlir::OperationState cast(b.getLoc(), "llvm.inttoptr");
        cast.addOperands({arith::IndexCastOp::create(b, b.getI64Type(), address)});
        cast.addTypes(mlir::parseType("!llvm.ptr", b.getContext()));
        operand = b.create(cast)->getResult(0);
      }
    }
    operands.push_back(operand);
  }
  Call(b, module, kLaunchPrefix + std::to_string(number), operands);
}

void Set(Builder& b, gpu::MemsetOp set) {
  const mlir::Value zero = arith::ConstantIndexOp::create(b, 0);
  const mlir::Value one = arith::ConstantIndexOp::create(b, 1);
  std::vector<mlir::Value> indices;
  for (int64_t axis = 0; axis < set.getDst().getType().getRank(); ++axis) {
    auto loop = mlir::scf::ForOp::create(b, zero, memref::DimOp::create(b, set.getDst(), axis), one);
    indices.push_back(loop.getInductionVar());
    b.setInsertionPointToStart(loop.getBody());
  }
  memref::StoreOp::create(b, set.getValue(), set.getDst(), indices);
}

}  // namespace

std::vector<gpu::GPUFuncOp> RewriteHost(mlir::ModuleOp module, bool bare_pointers) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, memref::MemRefDialect, mlir::scf::SCFDialect,
                    mlir::func::FuncDialect>();
  module.getContext()->getOrLoadDialect("llvm");
  std::vector<mlir::Operation*> replaced;
  module.walk([&](mlir::Operation* operation) {
    if (mlir::isa<gpu::LaunchFuncOp, gpu::AllocOp, gpu::DeallocOp, gpu::MemcpyOp, gpu::MemsetOp, gpu::WaitOp,
                  gpu::HostRegisterOp, gpu::HostUnregisterOp>(operation))
      replaced.push_back(operation);
  });
  std::vector<gpu::GPUFuncOp> kernels;
  for (mlir::Operation* operation : replaced) {
    Builder b(operation->getLoc(), operation);
    if (auto launch = mlir::dyn_cast<gpu::LaunchFuncOp>(operation)) {
      const auto kernel = module.lookupSymbol<gpu::GPUFuncOp>(launch.getKernel());
      if (!llvm::is_contained(kernels, kernel)) kernels.push_back(kernel);
      Launch(b, module, launch, llvm::find(kernels, kernel) - kernels.begin(), bare_pointers);
    } else if (auto allocation = mlir::dyn_cast<gpu::AllocOp>(operation)) {
      allocation.getMemref().replaceAllUsesWith(memref::AllocOp::create(
          b, allocation.getType(), allocation.getDynamicSizes(), allocation.getSymbolOperands()));
    } else if (auto release = mlir::dyn_cast<gpu::DeallocOp>(operation)) {
      memref::DeallocOp::create(b, release.getMemref());
    } else if (auto copy = mlir::dyn_cast<gpu::MemcpyOp>(operation)) {
      memref::CopyOp::create(b, copy.getSrc(), copy.getDst());
    } else if (auto set = mlir::dyn_cast<gpu::MemsetOp>(operation)) {
      Set(b, set);
    }
  }
  // Only they use each other's tokens. A token that goes elsewhere is left for the lowering to refuse.
  for (mlir::Operation* operation : llvm::reverse(replaced)) {
    if (operation->use_empty()) operation->erase();
  }
  return kernels;
}

}  // namespace hone::plugin
