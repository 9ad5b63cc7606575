// A GPU module through the SPIR-V dialect, in its OpenCL form, to LLVM IR that the emulator runs.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <mlir/AsmParser/AsmParser.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVAttributes.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVTypes.h>
#include <mlir/IR/AttrTypeSubElements.h>
#include <mlir/Target/LLVMIR/Export.h>

#include "codegen/plugins/mlir/lowering.h"

namespace hone::plugin {
namespace {

namespace gpu = mlir::gpu;
namespace spirv = mlir::spirv;

// OpenCL's numbers.
constexpr int kWorkgroupSpace = 3;
constexpr int kFunctionSpace = 6;

template <typename Replacement>
void ReplaceEverywhere(mlir::Operation* operation, Replacement replacement) {
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement(replacement);
  replacer.recursivelyReplaceElementsIn(operation, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

// The conversion takes a kernel's own memory only as allocations.
void AllocateAttributions(gpu::GPUFuncOp kernel) {
  mlir::Block& entry = kernel.getBody().front();
  auto b = mlir::ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &entry);
  for (mlir::BlockArgument buffer : kernel.getWorkgroupAttributions())
    buffer.replaceAllUsesWith(
        mlir::memref::AllocOp::create(b, mlir::cast<mlir::MemRefType>(buffer.getType())));
  for (mlir::BlockArgument buffer : kernel.getPrivateAttributions())
    buffer.replaceAllUsesWith(
        mlir::memref::AllocaOp::create(b, mlir::cast<mlir::MemRefType>(buffer.getType())));
  entry.eraseArguments(kernel.getNumArguments(), entry.getNumArguments() - kernel.getNumArguments());
  kernel->removeAttr(gpu::GPUFuncOp::getNumWorkgroupAttributionsAttrName());
  kernel->setAttr("spirv.entry_point_abi",
                  mlir::parseAttribute("#spirv.entry_point_abi<>", kernel.getContext()));
}

// The conversion to LLVM lacks most of OpenCL's math functions, which the math and arith dialects have.
void RaiseMath(mlir::ModuleOp holder) {
  static const llvm::StringMap<const char*> renamed = {{"pow", "math.powf"},      {"fabs", "math.absf"},
                                                       {"s_abs", "math.absi"},    {"rint", "math.roundeven"},
                                                       {"fmax", "arith.maxnumf"}, {"fmin", "arith.minnumf"},
                                                       {"s_max", "arith.maxsi"},  {"s_min", "arith.minsi"},
                                                       {"u_max", "arith.maxui"},  {"u_min", "arith.minui"}};
  holder.getContext()->getOrLoadDialect("math");
  holder.walk([](mlir::Operation* operation) {
    llvm::StringRef name = operation->getName().getStringRef();
    if (!name.consume_front("spirv.CL.")) return;
    const mlir::OperationState raised(operation->getLoc(),
                                      renamed.contains(name) ? renamed.at(name) : "math." + name.str(),
                                      operation->getOperands(), operation->getResultTypes());
    if (!raised.name.isRegistered()) return;
    operation->replaceAllUsesWith(mlir::OpBuilder(operation).create(raised));
    operation->erase();
  });
}

// The value of a built-in variable along one axis; null if it is none that is known.
llvm::Value* BuiltIn(llvm::IRBuilder<>& b, llvm::StringRef name, int axis) {
  namespace id = llvm::Intrinsic;
  static const llvm::StringMap<std::array<id::ID, 3>> registers = {
      {"LocalInvocationId",
       {id::nvvm_read_ptx_sreg_tid_x, id::nvvm_read_ptx_sreg_tid_y, id::nvvm_read_ptx_sreg_tid_z}},
      {"WorkgroupId",
       {id::nvvm_read_ptx_sreg_ctaid_x, id::nvvm_read_ptx_sreg_ctaid_y, id::nvvm_read_ptx_sreg_ctaid_z}},
      {"WorkgroupSize",
       {id::nvvm_read_ptx_sreg_ntid_x, id::nvvm_read_ptx_sreg_ntid_y, id::nvvm_read_ptx_sreg_ntid_z}},
      {"NumWorkgroups",
       {id::nvvm_read_ptx_sreg_nctaid_x, id::nvvm_read_ptx_sreg_nctaid_y, id::nvvm_read_ptx_sreg_nctaid_z}}};
  if (name == "GlobalInvocationId") {
    llvm::Value* first = b.CreateMul(BuiltIn(b, "WorkgroupId", axis), BuiltIn(b, "WorkgroupSize", axis));
    return b.CreateAdd(first, BuiltIn(b, "LocalInvocationId", axis));
  }
  if (!registers.contains(name)) return nullptr;
  return b.CreateZExt(b.CreateIntrinsic(registers.at(name)[axis], {}), b.getInt64Ty());
}

// Built-in variables, workgroup memory and barriers become NVPTX's. Anything else is left to fail to link.
void BindToEmulator(llvm::Module& module) {
  for (llvm::GlobalVariable& variable : llvm::make_early_inc_range(module.globals())) {
    llvm::StringRef name = variable.getName();
    if (name.starts_with("__workgroup_mem__") && variable.getAddressSpace() == 0) {
      auto* shared = new llvm::GlobalVariable(module, variable.getValueType(), /*isConstant=*/false,
                                              llvm::GlobalValue::InternalLinkage,
                                              llvm::UndefValue::get(variable.getValueType()), "shared",
                                              nullptr, llvm::GlobalValue::NotThreadLocal, kWorkgroupSpace);
      variable.replaceAllUsesWith(llvm::ConstantExpr::getAddrSpaceCast(shared, variable.getType()));
    } else if (name.consume_front("__builtin__") && name.consume_back("__")) {
      for (llvm::User* user : llvm::make_early_inc_range(variable.users())) {
        auto* load = llvm::cast<llvm::LoadInst>(user);
        llvm::IRBuilder<> b(load);
        if (BuiltIn(b, name, 0) == nullptr) break;
        llvm::Value* vector = llvm::PoisonValue::get(load->getType());
        for (int axis = 0; axis < 3; ++axis)
          vector = b.CreateInsertElement(vector, BuiltIn(b, name, axis), axis);
        load->replaceAllUsesWith(vector);
        load->eraseFromParent();
      }
    }
  }
  for (llvm::Function& function : module) {
    if (!function.getName().contains("__spirv_ControlBarrier")) continue;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      llvm::IRBuilder<> b(llvm::cast<llvm::CallInst>(user));
      b.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all, {b.getInt32(0)});
      llvm::cast<llvm::CallInst>(user)->eraseFromParent();
    }
  }
}

}  // namespace

void DropStorageClasses(mlir::ModuleOp module) {
  ReplaceEverywhere(module, [](spirv::StorageClassAttr space) -> mlir::Attribute {
    if (space.getValue() == spirv::StorageClass::Workgroup)
      return gpu::AddressSpaceAttr::get(space.getContext(), gpu::AddressSpace::Workgroup);
    return mlir::Builder(space.getContext()).getI64IntegerAttr(0);
  });
}

std::unique_ptr<llvm::Module> LowerViaSpirv(mlir::ModuleOp holder, llvm::LLVMContext& context) {
  mlir::Builder b(holder.getContext());
  holder.walk([](gpu::GPUModuleOp module) { module->removeAttr("spirv.target_env"); });
  holder->setAttr("spirv.target_env",
                  mlir::parseAttribute(
                      "#spirv.target_env<#spirv.vce<v1.3, [Kernel, Addresses, Int8, Int16, Int64, Float16, "
                      "Float64, Vector16], []>, #spirv.resource_limits<>>",
                      b.getContext()));
  holder.walk([](gpu::GPUFuncOp function) {
    if (function.isKernel()) AllocateAttributions(function);
  });
  ReplaceEverywhere(holder, [&](gpu::AddressSpaceAttr space) -> mlir::Attribute {
    if (space.getValue() == gpu::AddressSpace::Global) return b.getI64IntegerAttr(0);
    return b.getI64IntegerAttr(space.getValue() == gpu::AddressSpace::Workgroup ? kWorkgroupSpace
                                                                                : kFunctionSpace);
  });
  if (!RunPasses(holder, "convert-math-to-spirv,convert-gpu-to-spirv{use-64bit-index=true}")) return nullptr;

  mlir::Operation* converted = nullptr;
  holder.walk([&](mlir::Operation* operation) {
    if (operation->getName().getStringRef() == "spirv.module") converted = operation;
  });
  converted->moveBefore(&holder.getBody()->front());
  holder.getBody()->back().erase();
  // The conversion to LLVM has no workgroup variables. They keep their names.
  ReplaceEverywhere(holder, [](spirv::PointerType type) -> mlir::Type {
    return type.getStorageClass() == spirv::StorageClass::Workgroup
               ? spirv::PointerType::get(type.getPointeeType(), spirv::StorageClass::Private)
               : type;
  });
  RaiseMath(holder);
  if (!RunPasses(
          holder,
          "convert-spirv-to-llvm,convert-math-to-llvm,convert-arith-to-llvm,reconcile-unrealized-casts"))
    return nullptr;
  std::unique_ptr<llvm::Module> module = mlir::translateModuleToLLVMIR(&holder.getBody()->front(), context);
  if (module) BindToEmulator(*module);
  return module;
}

}  // namespace hone::plugin
