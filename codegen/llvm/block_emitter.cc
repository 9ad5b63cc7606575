#include "codegen/llvm/block_emitter.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "codegen/abi.h"
#include "codegen/llvm/operations.h"
#include "search_spaces/error.h"

namespace hone {

using ir::kLane;
using ir::kNone;
using llvm::Value;

constexpr int kMostLanes = 64;

BlockEmitter::BlockEmitter(const ir::Function& function, llvm::Function& target, bool narrow)
    : function_(function),
      narrow_(narrow),
      ranges_(function.ranges),
      prologue_(llvm::BasicBlock::Create(target.getContext(), "prologue", &target)),
      builder_(llvm::BasicBlock::Create(target.getContext(), "body", &target)),
      registers_(function.registers.size()),
      counters_(function.counters.size()),
      buffers_(function.buffers.size()) {
  ranges_[kLane] = {0, kMostLanes - 1};
}

// They are weakly ordered, so other threads see them only after a fence.
void BlockEmitter::FenceStreamingStores() {
  if (std::exchange(streamed_, false)) builder_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
}

void BlockEmitter::EmitBody(const ir::Block& block) {
  llvm::BasicBlock* first = builder_.GetInsertBlock();
  Emit(block);
  FenceStreamingStores();
  builder_.CreateRetVoid();
  prologue_.CreateBr(first);
}

void BlockEmitter::Emit(const ir::Block& block) {
  for (const ir::Statement& statement : block) {
    const auto emit = [&]<typename Kind>(const Kind& kind) {
      if constexpr (requires { this->Emit(kind); }) {
        Emit(kind);
      } else {
        EmitSpecial(statement);
      }
    };
    std::visit(emit, statement.kind);
  }
}

Value* BlockEmitter::Read(ir::Register id) {
  Value* value = registers_[id];
  HONE_CHECK(value != nullptr);
  return function_.registers[id].variable
             ? builder_.CreateLoad(LlvmType(builder_.getContext(), TypeOf(id)), value)
             : value;
}

llvm::BasicBlock* BlockEmitter::NewBlock(const std::string& name) {
  return llvm::BasicBlock::Create(builder_.getContext(), name, builder_.GetInsertBlock()->getParent());
}

llvm::Type* BlockEmitter::IndexType(std::span<const Index> indices) {
  const auto fits = [&](const Index& index) {
    return index.Bounds(ranges_).low >= INT32_MIN && index.Bounds(ranges_).high < INT32_MAX;
  };
  return builder_.getIntNTy(narrow_ && std::ranges::all_of(indices, fits) ? 32 : 64);
}

// Sums wrap, so only the result, and each dividend, need fit the type.
Value* BlockEmitter::Evaluate(const Index& index, llvm::Type* type, int lanes) {
  llvm::IRBuilder<>& b = builder_;
  const auto add = [&](Value* sum, Value* term) { return sum == nullptr ? term : b.CreateAdd(sum, term); };
  const auto constant = [](llvm::Type* of, int64_t value) {
    return llvm::ConstantInt::get(of, value, /*IsSigned=*/true, /*ImplicitTrunc=*/true);
  };
  Value* uniform = nullptr;
  Value* varying = nullptr;
  for (const Index::Term& term : index.terms()) {
    const bool varies =
        lanes > 1 && (term.variable == kLane || (term.dividend && term.dividend->Uses(kLane)));
    Value* atom = nullptr;
    if (term.dividend) {
      atom = Evaluate(*term.dividend, IndexType(std::array<Index, 2>{*term.dividend, term.divisor}),
                      varies ? lanes : 1);
      if (term.dividend->Bounds(ranges_).low >= 0) {
        atom = b.CreateUDiv(atom, constant(atom->getType(), term.divisor));
      } else {
        // For negative x, floor(x / d) = ~(~x / d).
        Value* sign = b.CreateAShr(atom, atom->getType()->getScalarSizeInBits() - 1);
        atom =
            b.CreateXor(b.CreateUDiv(b.CreateXor(atom, sign), constant(atom->getType(), term.divisor)), sign);
      }
    } else if (term.variable == kLane) {
      atom = varies ? b.CreateStepVector(llvm::FixedVectorType::get(type, lanes)) : constant(type, 0);
    } else {
      atom = counters_[term.variable];
    }
    atom = b.CreateSExtOrTrunc(atom, atom->getType()->getWithNewType(type));
    if (term.coefficient != 1) atom = b.CreateMul(atom, constant(atom->getType(), term.coefficient));
    Value*& sum = varies ? varying : uniform;
    sum = add(sum, atom);
  }
  if (uniform == nullptr || index.constant() != 0) uniform = add(uniform, constant(type, index.constant()));
  if (lanes == 1) return uniform;
  uniform = b.CreateVectorSplat(lanes, uniform);
  return varying == nullptr ? uniform : b.CreateAdd(uniform, varying);
}

Value* BlockEmitter::Bound(const std::vector<Index>& bounds, llvm::Type* type, llvm::Intrinsic::ID pick) {
  Value* bound = Evaluate(bounds[0], type);
  for (const Index& other : std::span(bounds).subspan(1))
    bound = builder_.CreateBinaryIntrinsic(pick, bound, Evaluate(other, type));
  return bound;
}

Value* BlockEmitter::Base(int buffer) {
  Value*& base = buffers_[buffer];
  if (base != nullptr) return base;
  const ir::Buffer& about = function_.buffers[buffer];
  if (about.place != ir::Place::kStack) return base = LocateBuffer(about);
  llvm::AllocaInst* room = prologue_.CreateAlloca(
      llvm::ArrayType::get(LlvmType(builder_.getContext(), {about.type, 1}), about.elements));
  room->setAlignment(llvm::Align(kBufferAlignment));
  return base = room;
}

// Doing this here spares LLVM's loop strength reduction, a sixth of compile time.
Value* BlockEmitter::SharedPointer(const ir::Address& address) {
  const Index& offset = address.offset;
  const ScalarType type = function_.buffers[address.buffer].type;
  const auto compute = [&] {
    return builder_.CreateGEP(LlvmType(builder_.getContext(), {type, 1}), Base(address.buffer),
                              Evaluate(offset));
  };
  if (offset.IsConstant()) return Base(address.buffer);
  // Counters are numbered as they open, so a higher one is set inside the loop.
  if (narrow_ || loop_ == nullptr || offset.UsesInQuotient(loop_->counter) ||
      offset.LastVariable() > loop_->counter)
    return compute();
  Value*& pointer = loop_->pointers[address];
  if (pointer != nullptr) return pointer;

  const llvm::IRBuilderBase::InsertPointGuard guard(builder_);
  builder_.SetInsertPoint(loop_->before);
  Value* counter = std::exchange(counters_[loop_->counter], loop_->begin);
  pointer = compute();
  counters_[loop_->counter] = counter;
  if (const int64_t step = offset.Coefficient(loop_->counter); step != 0) {
    builder_.SetInsertPoint(loop_->body, loop_->body->begin());
    llvm::PHINode* stepped = builder_.CreatePHI(pointer->getType(), 2);
    stepped->addIncoming(pointer, loop_->before);
    loop_->steps.emplace_back(stepped, step * Bytes(type));
    pointer = stepped;
  }
  return pointer;
}

// Accesses that differ by a constant share one pointer, which becomes one register and displacements.
Value* BlockEmitter::Pointer(const ir::Address& address, int lanes) {
  llvm::Type* element = LlvmType(builder_.getContext(), {function_.buffers[address.buffer].type, 1});
  const Index& offset = address.offset;
  if (offset.UsesInQuotient(kLane))
    return builder_.CreateGEP(element, Base(address.buffer), Evaluate(offset, builder_.getInt64Ty(), lanes));
  const int64_t stride = offset.Coefficient(kLane);
  const Index along = Index::Variable(kLane) * stride;
  Value* shared = SharedPointer({address.buffer, offset - along - offset.constant()});
  Value* first = offset.constant() == 0
                     ? shared
                     : builder_.CreateGEP(element, shared, builder_.getInt64(offset.constant()));
  return lanes == 1 || stride == 1
             ? first
             : builder_.CreateGEP(element, first, Evaluate(along, builder_.getInt64Ty(), lanes));
}

Value* BlockEmitter::Zeros() {
  llvm::Module& module = *builder_.GetInsertBlock()->getModule();
  llvm::Type* type = llvm::ArrayType::get(builder_.getInt8Ty(), kBufferAlignment);
  return module.getOrInsertGlobal("hone.zeros", type, [&] {
    auto* zeros =
        new llvm::GlobalVariable(module, type, /*isConstant=*/true, llvm::GlobalValue::PrivateLinkage,
                                 llvm::Constant::getNullValue(type), "hone.zeros");
    zeros->setAlignment(llvm::Align(kBufferAlignment));
    return zeros;
  });
}

void BlockEmitter::Emit(const ir::Literal& literal) {
  registers_[literal.result] = EmitConstant(builder_.getContext(), TypeOf(literal.result), literal.value);
}

void BlockEmitter::Emit(const ir::FromIndex& from) {
  const ir::Type type = TypeOf(from.result);
  if (type.scalar != ScalarType::kBool) {
    registers_[from.result] = Evaluate(from.index, builder_.getInt32Ty(), type.lanes);
    return;
  }
  // Clamping the part that all lanes share lets them be compared in 32 bits.
  constexpr int64_t kReach = int64_t{1} << 30;
  const Index along = Index::Variable(kLane) * from.index.Coefficient(kLane);
  Value* value = nullptr;
  if (!narrow_ && type.lanes > 1 && !from.index.UsesInQuotient(kLane) &&
      std::abs(along.Coefficient(kLane)) < kReach / type.lanes) {
    Value* shared = Evaluate(from.index - along);
    if (!llvm::isa<llvm::Constant>(shared) || std::abs(from.index.constant()) > kReach) {
      shared = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, shared, builder_.getInt64(-kReach));
      shared = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, shared, builder_.getInt64(kReach));
    }
    Value* splat =
        builder_.CreateVectorSplat(type.lanes, builder_.CreateTrunc(shared, builder_.getInt32Ty()));
    value = builder_.CreateAdd(splat, Evaluate(along, builder_.getInt32Ty(), type.lanes));
  } else {
    value = Evaluate(from.index, IndexType({&from.index, 1}), type.lanes);
  }
  registers_[from.result] = builder_.CreateICmpSGE(value, llvm::Constant::getNullValue(value->getType()));
}

// Where a loop divides many vectors by one value, every second one goes round the divider, so that it and the
// multipliers work at once. Only x86 tests all the lanes of a vector cheaply enough.
const FixedDivisor* BlockEmitter::NextFixedDivisor(Value* divisor, int lanes) {
  const bool x86 = builder_.GetInsertBlock()->getModule()->getTargetTriple().isX86();
  if (!x86 || !function_.fused_multiply_add || lanes == 1 || loop_ == nullptr) return nullptr;
  Value* scalar = llvm::getSplatValue(divisor);
  Value* source = scalar != nullptr ? scalar : divisor;
  // Blocks are numbered as they are made.
  const auto* definition = llvm::dyn_cast<llvm::Instruction>(source);
  if (definition != nullptr && definition->getParent()->getNumber() >= loop_->body->getNumber())
    return nullptr;

  Divisor& fixed = loop_->divisors[{source, lanes}];
  ++fixed.uses;
  if (fixed.uses % 2 == 1) return nullptr;
  if (!fixed.prepared) {
    llvm::IRBuilder<> before(loop_->before);
    fixed.prepared.emplace(Number(before, source), lanes);
  }
  return &*fixed.prepared;
}

void BlockEmitter::Emit(const ir::Operation& operation) {
  llvm::SmallVector<Value*, 3> operands;
  for (const ir::Register operand : operation.operands) operands.push_back(Read(operand));
  const ir::Type type = TypeOf(operation.operands.back());
  const FixedDivisor* fixed =
      operation.op == Op::kDivide ? NextFixedDivisor(operands[1], type.lanes) : nullptr;
  Value*& result = registers_[operation.result];
  if (operation.op == Op::kConvert) {
    result = EmitConversion(builder_, operands[0], type, TypeOf(operation.result).scalar);
  } else if (fixed != nullptr) {
    result = fixed->Divide(Number(builder_, operands[0]));
  } else {
    result = EmitOperation(builder_, operation.op, type.scalar, operands);
  }
}

void BlockEmitter::Emit(const ir::Shuffle& shuffle) {
  Value* first = Read(shuffle.first);
  Value*& result = registers_[shuffle.result];
  if (TypeOf(shuffle.first).lanes == 1) {
    result = builder_.CreateVectorSplat(shuffle.lanes.size(), first);
  } else if (shuffle.lanes.size() == 1) {
    result = builder_.CreateExtractElement(first, shuffle.lanes[0]);
  } else {
    result = builder_.CreateShuffleVector(first, Read(shuffle.second), shuffle.lanes);
  }
}

void BlockEmitter::Emit(const ir::Load& load) {
  const ir::Type type = TypeOf(load.result);
  llvm::Type* loaded = LlvmType(builder_.getContext(), type);
  const llvm::Align align(Bytes(type.scalar));
  Value* pointer = Pointer(load.address, type.lanes);
  Value* mask = load.mask == kNone ? nullptr : Read(load.mask);
  Value* zero = llvm::Constant::getNullValue(loaded);
  const bool uniform_mask = mask != nullptr && TypeOf(load.mask).lanes == 1;
  Value*& result = registers_[load.result];
  if (pointer->getType()->isVectorTy()) {
    result = builder_.CreateMaskedGather(
        loaded, pointer, align, uniform_mask ? builder_.CreateVectorSplat(type.lanes, mask) : mask, zero);
  } else if (mask == nullptr || uniform_mask) {
    result = builder_.CreateAlignedLoad(
        loaded, uniform_mask ? builder_.CreateSelect(mask, pointer, Zeros()) : pointer, align);
  } else {
    result = builder_.CreateMaskedLoad(loaded, pointer, align, mask, zero);
  }
}

void BlockEmitter::StoreStreaming(Value* value, Value* pointer, llvm::Align element_alignment) {
  const llvm::Align whole(value->getType()->getPrimitiveSizeInBits() / 8);
  llvm::BasicBlock* aligned = NewBlock("aligned");
  llvm::BasicBlock* unaligned = NewBlock("unaligned");
  llvm::BasicBlock* after = NewBlock("after");
  Value* low_bits =
      builder_.CreateAnd(builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()), whole.value() - 1);
  builder_.CreateCondBr(builder_.CreateIsNull(low_bits), aligned, unaligned);
  builder_.SetInsertPoint(aligned);
  builder_.CreateAlignedStore(value, pointer, whole)
      ->setMetadata(
          llvm::LLVMContext::MD_nontemporal,
          llvm::MDNode::get(builder_.getContext(), llvm::ConstantAsMetadata::get(builder_.getInt32(1))));
  builder_.CreateBr(after);
  builder_.SetInsertPoint(unaligned);
  builder_.CreateAlignedStore(value, pointer, element_alignment);
  builder_.CreateBr(after);
  builder_.SetInsertPoint(after);
  streamed_ = true;
}

void BlockEmitter::Emit(const ir::Store& store) {
  const ir::Type type = TypeOf(store.value);
  const llvm::Align align(Bytes(type.scalar));
  Value* pointer = Pointer(store.address, type.lanes);
  Value* mask = store.mask == kNone ? nullptr : Read(store.mask);
  if (pointer->getType()->isVectorTy()) {
    builder_.CreateMaskedScatter(Read(store.value), pointer, align, mask);
  } else if (mask == nullptr && store.streaming && type.lanes > 1) {
    StoreStreaming(Read(store.value), pointer, align);
  } else if (mask == nullptr) {
    builder_.CreateAlignedStore(Read(store.value), pointer, align);
  } else {
    builder_.CreateMaskedStore(Read(store.value), pointer, align, mask);
  }
}

void BlockEmitter::Emit(const ir::Assign& assign) {
  Value* value = Read(assign.value);
  Value*& variable = registers_[assign.variable];
  if (variable == nullptr) variable = prologue_.CreateAlloca(value->getType());
  builder_.CreateStore(value, variable);
}

void BlockEmitter::Emit(const ir::Copy& copy) {
  const ir::Buffer& source = function_.buffers[copy.from];
  builder_.CreateMemCpy(Base(copy.to), llvm::Align(1), Base(copy.from), llvm::Align(1),
                        source.elements * Bytes(source.type));
}

void BlockEmitter::Emit(const ir::Let& let) { counters_[let.counter] = Evaluate(let.value); }

void BlockEmitter::Emit(const ir::For& loop) {
  llvm::Type* type =
      IndexType(loop.begins) == IndexType(loop.ends) ? IndexType(loop.ends) : builder_.getInt64Ty();
  Value* begin = Bound(loop.begins, type, llvm::Intrinsic::smax);
  Value* end = Bound(loop.ends, type, llvm::Intrinsic::smin);
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* body = NewBlock(function_.counters[loop.counter]);
  builder_.SetInsertPoint(body);
  llvm::PHINode* counter = builder_.CreatePHI(type, 2);
  counters_[loop.counter] = counter;
  Loop open{loop.counter, begin, before, body, {}, {}, {}};
  Loop* outer = std::exchange(loop_, &open);
  Emit(loop.body);
  loop_ = outer;
  for (const auto& [pointer, step] : open.steps) {
    pointer->addIncoming(builder_.CreatePtrAdd(pointer, builder_.getInt64(step)), builder_.GetInsertBlock());
  }
  Value* next = builder_.CreateNSWAdd(counter, llvm::ConstantInt::get(type, 1));
  counter->addIncoming(begin, before);
  counter->addIncoming(next, builder_.GetInsertBlock());
  llvm::BasicBlock* after = NewBlock("after");
  builder_.CreateCondBr(builder_.CreateICmpNE(next, end), body, after);
  builder_.SetInsertPoint(before);
  loop.never_empty ? builder_.CreateBr(body)
                   : builder_.CreateCondBr(builder_.CreateICmpSLT(begin, end), body, after);
  builder_.SetInsertPoint(after);
}

void BlockEmitter::Emit(const ir::If& branch) {
  Value* holds = nullptr;
  for (const Index& condition : branch.conditions) {
    Value* one = builder_.CreateIsNotNeg(Evaluate(condition));
    holds = holds == nullptr ? one : builder_.CreateAnd(holds, one);
  }
  llvm::BasicBlock* then = NewBlock("then");
  llvm::BasicBlock* after = NewBlock("after");
  llvm::BasicBlock* otherwise = branch.otherwise.empty() ? after : NewBlock("else");
  builder_.CreateCondBr(holds, then, otherwise);
  for (const auto& [start, block] :
       {std::pair(then, &branch.then), std::pair(otherwise, &branch.otherwise)}) {
    if (start == after) continue;
    builder_.SetInsertPoint(start);
    Emit(*block);
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
}

}  // namespace hone
