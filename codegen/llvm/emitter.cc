#include "codegen/llvm/emitter.h"

#include <llvm/IR/Module.h>

#include <array>

#include "codegen/abi.h"
#include "codegen/llvm/block_emitter.h"
#include "codegen/llvm/launcher.h"
#include "codegen/llvm/operations.h"
#include "codegen/llvm/prelude.h"
#include "codegen/loop_ir/launches.h"
#include "search_spaces/error.h"

namespace hone {
namespace {

// The arguments, the constants and the workspace. A task's closure holds the same three.
using Parameters = std::array<llvm::Value*, 3>;

llvm::Function* NewFunction(llvm::Module& module, const std::string& name,
                            llvm::ArrayRef<llvm::Type*> parameters, llvm::GlobalValue::LinkageTypes linkage) {
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(module.getContext()), parameters, false);
  llvm::Function* function = llvm::Function::Create(type, linkage, name, module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  return function;
}

class HostEmitter : public BlockEmitter {
 public:
  // For the function itself.
  HostEmitter(const ir::Function& function, llvm::Function& target)
      : BlockEmitter(function, target),
        parameters_{target.getArg(0), target.getArg(1), target.getArg(2)},
        task_(builder().getInt64(0)) {}

  // For the body of one of its parallel loops.
  HostEmitter(const ir::Function& function, llvm::Function& target, int counter)
      : BlockEmitter(function, target), task_(target.getArg(1)) {
    for (size_t i = 0; i < parameters_.size(); ++i)
      parameters_[i] = LoadPointer(target.getArg(0), static_cast<int64_t>(i));
    SetCounter(counter, task_);
  }

 private:
  llvm::Value* LoadPointer(llvm::Value* array, int64_t position) {
    llvm::IRBuilder<>& b = prologue();
    return b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), array, position));
  }

  llvm::Value* LocateBuffer(const ir::Buffer& buffer) override {
    llvm::IRBuilder<>& b = prologue();
    if (buffer.place == ir::Place::kArgument || buffer.place == ir::Place::kScalar)
      return LoadPointer(parameters_[0], buffer.position);
    llvm::Value* offset = b.getInt64(buffer.position);
    if (buffer.place == ir::Place::kThread) {
      offset = b.CreateAdd(b.CreateMul(task_, b.getInt64(function().thread_stride)),
                           b.getInt64(function().thread_offset + buffer.position));
    }
    return b.CreatePtrAdd(parameters_[buffer.place == ir::Place::kConstants ? 1 : 2], offset, buffer.name);
  }

  void EmitSpecial(const ir::Statement& statement) override {
    if (const auto* launch = std::get_if<ir::Launch>(&statement.kind)) return EmitLaunch(*launch);
    if (const auto* pack = std::get_if<ir::Pack>(&statement.kind)) return EmitPack(*pack);
    if (const auto* dot = std::get_if<ir::Dot>(&statement.kind)) return EmitDot(*dot);
    if (const auto* prefetch = std::get_if<ir::Prefetch>(&statement.kind)) return EmitPrefetch(*prefetch);
    EmitParallel(std::get<ir::Parallel>(statement.kind));
  }

  void EmitPack(const ir::Pack& pack) {
    llvm::IRBuilder<>& b = builder();
    llvm::Type* type = LlvmType(b.getContext(), TypeOf(pack.result));
    if (pack.parts.size() == 1) return Define(pack.result, b.CreateBitCast(Read(pack.parts[0]), type));
    llvm::Value* word = b.CreateZExt(Read(pack.parts[0]), type);
    for (size_t i = 1; i < pack.parts.size(); ++i)
      word =
          b.CreateOr(word, b.CreateShl(b.CreateZExt(Read(pack.parts[i]), type), 32 / pack.parts.size() * i));
    Define(pack.result, word);
  }

  void EmitDot(const ir::Dot& dot) {
    llvm::IRBuilder<>& b = builder();
    const std::string name =
        std::string(dot.instruction->intrinsic) + std::to_string(32 * TypeOf(dot.result).lanes);
    llvm::Function* intrinsic = llvm::Intrinsic::getOrInsertDeclaration(
        b.GetInsertBlock()->getModule(), llvm::Intrinsic::lookupIntrinsicID(name));
    llvm::Type* narrow = intrinsic->getArg(1)->getType();
    Define(dot.result, b.CreateCall(intrinsic, {Read(dot.addend), b.CreateBitCast(Read(dot.first), narrow),
                                                b.CreateBitCast(Read(dot.second), narrow)}));
  }

  void EmitPrefetch(const ir::Prefetch& prefetch) {
    llvm::IRBuilder<>& b = builder();
    // To read, into every level, as data.
    b.CreateIntrinsic(llvm::Intrinsic::prefetch, {b.getPtrTy()},
                      {Pointer(prefetch.address, 1), b.getInt32(0), b.getInt32(3), b.getInt32(1)});
  }

  void EmitParallel(const ir::Parallel& parallel) {
    llvm::IRBuilder<>& b = builder();
    llvm::Module& module = *b.GetInsertBlock()->getModule();
    llvm::Function* task = NewFunction(module, function().name + ".task", {b.getPtrTy(), b.getInt64Ty()},
                                       llvm::GlobalValue::InternalLinkage);
    HostEmitter(function(), *task, parallel.counter).EmitBody(parallel.body);

    FenceStreamingStores();
    llvm::Value* closure = prologue().CreateAlloca(llvm::ArrayType::get(b.getPtrTy(), parameters_.size()));
    for (size_t i = 0; i < parameters_.size(); ++i)
      b.CreateStore(parameters_[i], b.CreateConstGEP1_64(b.getPtrTy(), closure, i));
    b.CreateCall(module.getOrInsertFunction(kParallelForName, b.getVoidTy(), b.getPtrTy(), b.getPtrTy(),
                                            b.getInt64Ty()),
                 {task, closure, b.getInt64(parallel.tasks)});
  }

  void EmitLaunch(const ir::Launch& launch) {
    llvm::IRBuilder<>& b = builder();
    std::vector<llvm::Value*> arguments;
    for (const KernelParameter& parameter : KernelParameters(function(), launch)) {
      const ir::Buffer& buffer = function().buffers[parameter.buffer];
      llvm::Value* pointer = LocateBuffer(buffer);
      arguments.push_back(buffer.place == ir::Place::kScalar
                              ? b.CreateLoad(LlvmType(b.getContext(), {buffer.type, 1}), pointer)
                              : pointer);
    }
    EmitGpuLaunch(b, b.GetInsertBlock()->getParent()->getArg(3), launches_++,
                  ConstantShape(b, {{launch.shape.blocks, 1, 1}, {launch.shape.threads, 1, 1}}), arguments);
  }

  int launches_ = 0;
  Parameters parameters_{};
  llvm::Value* task_;
};

}  // namespace

void EmitFunction(const ir::Function& function, llvm::Module& module) {
  if (!function.fused_multiply_add) ForbidFusing(module);
  llvm::Type* pointer = llvm::PointerType::getUnqual(module.getContext());
  llvm::Function* target =
      NewFunction(module, function.name, std::vector(Launches(function).empty() ? 3 : 4, pointer),
                  llvm::GlobalValue::ExternalLinkage);
  HostEmitter(function, *target).EmitBody(function.body);
}

bool DefineElementary(llvm::Function& function, const Target& target) {
  return DefinePreludeFunction(function, /*scales=*/!target.IsGpu() && target.isa->vector_bytes == 64);
}

}  // namespace hone
