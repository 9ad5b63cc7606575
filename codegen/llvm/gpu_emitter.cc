#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include <numeric>

#include "codegen/abi.h"
#include "codegen/llvm/block_emitter.h"
#include "codegen/llvm/emitter.h"
#include "codegen/llvm/operations.h"
#include "codegen/loop_ir/launches.h"
#include "search_spaces/error.h"
#include "search_spaces/gpu/block_plan.h"

namespace hone {
namespace {

using ir::kLane;
using ir::kNone;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

intrinsic::ID MatrixIntrinsic(ScalarType a, ScalarType b) {
  if (a == ScalarType::kF16) return intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32;
  if (a == ScalarType::kBF16) return intrinsic::nvvm_mma_m16n8k16_row_col_bf16;
  if (a == ScalarType::kI8)
    return b == a ? intrinsic::nvvm_mma_m16n8k32_row_col_s8 : intrinsic::nvvm_mma_m16n8k32_row_col_s8_u8;
  return b == a ? intrinsic::nvvm_mma_m16n8k32_row_col_u8 : intrinsic::nvvm_mma_m16n8k32_row_col_u8_s8;
}

class KernelEmitter : public BlockEmitter {
 public:
  KernelEmitter(const ir::Function& function, const ir::Launch& launch, llvm::Function& kernel)
      : BlockEmitter(function, kernel, /*narrow=*/true) {
    const std::vector<KernelParameter> parameters = KernelParameters(function, launch);
    for (size_t i = 0; i < parameters.size(); ++i)
      parameters_[&function.buffers[parameters[i].buffer]] = kernel.getArg(i);
    SetCounter(launch.block_counter, Special(intrinsic::nvvm_read_ptx_sreg_ctaid_x, launch.shape.blocks));
    SetCounter(launch.thread_counter, Special(intrinsic::nvvm_read_ptx_sreg_tid_x, launch.shape.threads));
  }

 private:
  Value* Special(intrinsic::ID id, int64_t count) {
    llvm::CallInst* value = prologue().CreateIntrinsic(id, {});
    value->addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, 0), llvm::APInt(32, count)));
    return value;
  }

  Value* LocateBuffer(const ir::Buffer& buffer) override {
    if (buffer.place != ir::Place::kShared) return parameters_.at(&buffer);
    llvm::Module& module = *prologue().GetInsertBlock()->getModule();
    llvm::Type* type = llvm::ArrayType::get(prologue().getInt8Ty(), 0);
    llvm::GlobalVariable* shared = module.getOrInsertGlobal("hone_shared", type, [&] {
      auto* memory =
          new llvm::GlobalVariable(module, type, false, llvm::GlobalValue::ExternalLinkage, nullptr,
                                   "hone_shared", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
      memory->setAlignment(llvm::Align(kGpuVectorBytes));
      return memory;
    });
    return prologue().CreatePtrAdd(shared, prologue().getInt32(buffer.position));
  }

  // Every buffer starts on 16 bytes, so the offset's factors decide.
  llvm::Align AlignmentOf(const ir::Address& address) const {
    const int bytes = Bytes(function().buffers[address.buffer].type);
    int64_t common = std::gcd<int64_t>(address.offset.constant(), kGpuVectorBytes / bytes);
    for (const Index::Term& term : address.offset.terms()) {
      if (term.variable != kLane) common = std::gcd(common, term.coefficient);
    }
    return llvm::Align(common * bytes);
  }

  // Runs `access` where `mask` holds. Its result is zero elsewhere.
  Value* Predicated(Value* mask, const std::function<Value*()>& access) {
    if (mask == nullptr) return access();
    llvm::IRBuilder<>& b = builder();
    llvm::BasicBlock* before = b.GetInsertBlock();
    llvm::BasicBlock* inside = NewBlock("inside");
    llvm::BasicBlock* after = NewBlock("after");
    b.CreateCondBr(mask, inside, after);
    b.SetInsertPoint(inside);
    Value* value = access();
    b.CreateBr(after);
    b.SetInsertPoint(after);
    if (value->getType()->isVoidTy()) return nullptr;
    llvm::PHINode* result = b.CreatePHI(value->getType(), 2);
    result->addIncoming(value, inside);
    result->addIncoming(llvm::Constant::getNullValue(value->getType()), before);
    return result;
  }

  // Calls `access` once for the whole vector, with lane -1, if it is contiguous and masked as one. Else
  // once for each lane. Returns what each call gives.
  using Access = std::function<Value*(Value* pointer, llvm::Align alignment, int lane)>;
  std::vector<Value*> InPieces(const ir::Address& address, int lanes, ir::Register masked,
                               const Access& access) {
    Value* mask = masked == kNone ? nullptr : Read(masked);
    const bool by_lane = mask != nullptr && mask->getType()->isVectorTy();
    const bool contiguous =
        lanes == 1 || (address.offset.Coefficient(kLane) == 1 && !address.offset.UsesInQuotient(kLane));
    if (contiguous && !by_lane) {
      Value* pointer = Pointer(address, lanes);
      return {Predicated(mask, [&] { return access(pointer, AlignmentOf(address), -1); })};
    }
    std::vector<Index> counters = Variables(address.offset.LastVariable() + 2);
    std::vector<Value*> results;
    for (int lane = 0; lane < lanes; ++lane) {
      counters[kLane] = lane;
      const ir::Address own{address.buffer, address.offset.Substitute(counters)};
      Value* pointer = Pointer(own, 1);
      results.push_back(Predicated(by_lane ? builder().CreateExtractElement(mask, lane) : mask,
                                   [&] { return access(pointer, AlignmentOf(own), lane); }));
    }
    return results;
  }

  void Emit(const ir::Load& load) override {
    const ir::Buffer& buffer = function().buffers[load.address.buffer];
    if (buffer.place == ir::Place::kScalar) return Define(load.result, parameters_.at(&buffer));
    llvm::IRBuilder<>& b = builder();
    llvm::Type* type = LlvmType(b.getContext(), TypeOf(load.result));
    const std::vector<Value*> pieces =
        InPieces(load.address, TypeOf(load.result).lanes, load.mask,
                 [&](Value* pointer, llvm::Align alignment, int lane) {
                   return b.CreateAlignedLoad(lane < 0 ? type : type->getScalarType(), pointer, alignment);
                 });
    Value* result = pieces.size() == 1 ? pieces[0] : llvm::PoisonValue::get(type);
    for (size_t lane = 0; pieces.size() > 1 && lane < pieces.size(); ++lane)
      result = b.CreateInsertElement(result, pieces[lane], lane);
    Define(load.result, result);
  }

  void Emit(const ir::Store& store) override {
    llvm::IRBuilder<>& b = builder();
    Value* value = Read(store.value);
    InPieces(store.address, TypeOf(store.value).lanes, store.mask,
             [&](Value* pointer, llvm::Align alignment, int lane) {
               return b.CreateAlignedStore(lane < 0 ? value : b.CreateExtractElement(value, lane), pointer,
                                           alignment);
             });
  }

  void EmitSpecial(const ir::Statement& statement) override {
    llvm::IRBuilder<>& b = builder();
    const auto& kind = statement.kind;
    if (const auto* exchange = std::get_if<ir::Exchange>(&kind)) return EmitExchange(*exchange);
    if (const auto* copy = std::get_if<ir::AsyncCopy>(&kind)) return EmitAsyncCopy(*copy);
    if (const auto* load = std::get_if<ir::LoadMatrices>(&kind)) return EmitLoadMatrices(*load);
    if (const auto* multiply = std::get_if<ir::MultiplyMatrices>(&kind)) return EmitMultiply(*multiply);
    if (const auto* wait = std::get_if<ir::AwaitCopies>(&kind)) {
      b.CreateIntrinsic(intrinsic::nvvm_cp_async_wait_group, {b.getInt32(wait->pending)});
    } else if (std::holds_alternative<ir::CommitCopies>(kind)) {
      b.CreateIntrinsic(intrinsic::nvvm_cp_async_commit_group, {});
    } else {
      HONE_CHECK(std::holds_alternative<ir::Barrier>(kind));
      b.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {b.getInt32(0)});
    }
  }

  void EmitExchange(const ir::Exchange& exchange) {
    llvm::IRBuilder<>& b = builder();
    Value* value = Read(exchange.value);
    const unsigned count = value->getType()->getPrimitiveSizeInBits() / 32;
    Value* words = b.CreateBitCast(value, llvm::FixedVectorType::get(b.getInt32Ty(), count));
    for (unsigned i = 0; i < count; ++i) {
      Value* word = b.CreateIntrinsic(intrinsic::nvvm_shfl_sync_bfly_i32,
                                      {b.getInt32(~0U), b.CreateExtractElement(words, i),
                                       b.getInt32(exchange.distance), b.getInt32(kWarpSize - 1)});
      words = b.CreateInsertElement(words, word, i);
    }
    Define(exchange.result, b.CreateBitCast(words, value->getType()));
  }

  void EmitAsyncCopy(const ir::AsyncCopy& copy) {
    llvm::IRBuilder<>& b = builder();
    intrinsic::ID id = intrinsic::nvvm_cp_async_cg_shared_global_16_s;
    if (copy.bytes < 16)
      id = copy.bytes == 8 ? intrinsic::nvvm_cp_async_ca_shared_global_8_s
                           : intrinsic::nvvm_cp_async_ca_shared_global_4_s;
    // A masked copy reads no bytes, but still names an address inside the buffer.
    Value* mask = copy.mask == kNone ? b.getTrue() : Read(copy.mask);
    Value* from = b.CreateSelect(mask, Pointer(copy.from, 1), Pointer({copy.from.buffer, 0}, 1));
    b.CreateIntrinsic(
        id, {Pointer(copy.to, 1), from, b.CreateSelect(mask, b.getInt32(copy.bytes), b.getInt32(0))});
  }

  void EmitLoadMatrices(const ir::LoadMatrices& load) {
    Value* pointer = Pointer(load.address, 1);
    const auto id = load.transposed ? intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16
                                    : intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16;
    Value* fragments = builder().CreateIntrinsic(id, {pointer->getType()}, {pointer});
    for (unsigned i = 0; i < load.results.size(); ++i)
      Define(load.results[i], builder().CreateExtractValue(fragments, i));
  }

  void EmitMultiply(const ir::MultiplyMatrices& multiply) {
    llvm::IRBuilder<>& b = builder();
    llvm::Function* mma = intrinsic::getOrInsertDeclaration(
        b.GetInsertBlock()->getModule(), MatrixIntrinsic(multiply.a_type, multiply.b_type));
    std::vector<Value*> operands;
    const auto add_fragment = [&](ir::Register fragment) {
      operands.push_back(b.CreateBitCast(Read(fragment), mma->getArg(0)->getType()));
    };
    std::ranges::for_each(multiply.a, add_fragment);
    std::ranges::for_each(multiply.b, add_fragment);
    Value* sums = Read(multiply.addend);
    for (unsigned i = 0; i < 4; ++i) operands.push_back(b.CreateExtractElement(sums, i));
    Value* results = b.CreateCall(mma, operands);
    for (unsigned i = 0; i < 4; ++i) sums = b.CreateInsertElement(sums, b.CreateExtractValue(results, i), i);
    Define(multiply.result, sums);
  }

  std::map<const ir::Buffer*, Value*> parameters_;
};

llvm::Function* DeclareKernel(const ir::Function& function, const ir::Launch& launch, const std::string& name,
                              llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  const std::vector<KernelParameter> parameters = KernelParameters(function, launch);
  std::vector<llvm::Type*> types;
  for (const KernelParameter& parameter : parameters) {
    const ir::Buffer& buffer = function.buffers[parameter.buffer];
    types.push_back(buffer.place == ir::Place::kScalar ? LlvmType(context, {buffer.type, 1})
                                                       : llvm::PointerType::get(context, kGlobalSpace));
  }
  llvm::Function* kernel =
      llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), types, false),
                             llvm::GlobalValue::ExternalLinkage, name, module);
  kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
  kernel->addFnAttr(llvm::Attribute::NoUnwind);
  kernel->addFnAttr(llvm::Attribute::Convergent);
  kernel->addFnAttr("nvvm.maxntid", std::to_string(launch.shape.threads));
  // Without this, ptxas spills registers to fit more blocks on a multiprocessor.
  kernel->addFnAttr("nvvm.minctasm", std::to_string(launch.shape.resident_blocks));
  for (unsigned i = 0; i < parameters.size(); ++i) {
    // Threads pass values through a buffer that is both written and read, which noalias would hide.
    if (!types[i]->isPointerTy() || (parameters[i].read && parameters[i].written)) continue;
    kernel->addParamAttr(i, llvm::Attribute::NoAlias);
    if (parameters[i].read) kernel->addParamAttr(i, llvm::Attribute::ReadOnly);
  }
  return kernel;
}

}  // namespace

void EmitGpuKernels(const ir::Function& function, llvm::Module& module) {
  int number = 0;
  for (const ir::Launch* launch : Launches(function)) {
    llvm::Function* kernel =
        DeclareKernel(function, *launch, kGpuKernelPrefix + std::to_string(number++), module);
    KernelEmitter(function, *launch, *kernel).EmitBody(launch->body);
  }
}

}  // namespace hone
