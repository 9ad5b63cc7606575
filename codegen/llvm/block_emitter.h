#pragma once

#include <llvm/IR/IRBuilder.h>

#include <map>
#include <optional>
#include <vector>

#include "codegen/llvm/fixed_divisor.h"
#include "codegen/loop_ir/loop_ir.h"

namespace hone {

// Emits statements into one LLVM function. A subclass says where buffers lie and how work is launched.
class BlockEmitter {
 public:
  // `target` is empty. The emitter gives it an entry block, for what is computed once.
  // A GPU's has `narrow` indices: 32 bits wherever they fit, and no stepped pointers, which cost registers.
  BlockEmitter(const ir::Function& function, llvm::Function& target, bool narrow = false);
  BlockEmitter(const BlockEmitter&) = delete;
  BlockEmitter& operator=(const BlockEmitter&) = delete;
  virtual ~BlockEmitter() = default;

  // Emits the block and a return.
  void EmitBody(const ir::Block& block);

 protected:
  // Called once for each buffer that is used, but for those on the stack.
  virtual llvm::Value* LocateBuffer(const ir::Buffer& buffer) = 0;
  // For the statements that only one kind of target has.
  virtual void EmitSpecial(const ir::Statement& statement) = 0;
  virtual void Emit(const ir::Load& load);
  virtual void Emit(const ir::Store& store);

  ir::Type TypeOf(ir::Register id) const { return function_.registers[id].type; }
  llvm::Value* Read(ir::Register id);
  void FenceStreamingStores();
  void Define(ir::Register id, llvm::Value* value) { registers_[id] = value; }
  llvm::BasicBlock* NewBlock(const std::string& name);
  // One pointer if the access is contiguous, else a vector of them.
  llvm::Value* Pointer(const ir::Address& address, int lanes);

  const ir::Function& function() const { return function_; }
  llvm::IRBuilder<>& builder() { return builder_; }
  llvm::IRBuilder<>& prologue() { return prologue_; }
  void SetCounter(int counter, llvm::Value* value) { counters_[counter] = value; }

 private:
  // A divisor that is the same throughout a loop.
  struct Divisor {
    int uses = 0;
    std::optional<FixedDivisor> prepared;
  };

  // The innermost open loop. Pointers that move with its counter are stepped, not recomputed.
  struct Loop {
    int counter;
    llvm::Value* begin;
    llvm::BasicBlock* before;
    llvm::BasicBlock* body;
    std::map<ir::Address, llvm::Value*> pointers;
    std::vector<std::pair<llvm::PHINode*, int64_t>> steps;     // in bytes
    std::map<std::pair<llvm::Value*, int>, Divisor> divisors;  // by value and lanes
  };

  void Emit(const ir::Block& block);
  void Emit(const ir::Literal& literal);
  void Emit(const ir::FromIndex& from);
  void Emit(const ir::Operation& operation);
  void Emit(const ir::Shuffle& shuffle);
  void Emit(const ir::Assign& assign);
  void Emit(const ir::Copy& copy);
  void Emit(const ir::Let& let);
  void Emit(const ir::For& loop);
  void Emit(const ir::If& branch);

  // With more than one lane, a vector of `type`.
  llvm::Value* Evaluate(const Index& index, llvm::Type* type, int lanes = 1);
  llvm::Value* Evaluate(const Index& index) { return Evaluate(index, IndexType({&index, 1})); }
  llvm::Type* IndexType(std::span<const Index> indices);
  llvm::Value* Bound(const std::vector<Index>& bounds, llvm::Type* type, llvm::Intrinsic::ID pick);
  llvm::Value* Base(int buffer);
  llvm::Value* Zeros();
  void StoreStreaming(llvm::Value* value, llvm::Value* pointer, llvm::Align element_alignment);
  llvm::Value* SharedPointer(const ir::Address& address);
  // Null if the next division by this value is the divider's.
  const FixedDivisor* NextFixedDivisor(llvm::Value* divisor, int lanes);

  const ir::Function& function_;
  bool narrow_;
  std::vector<Interval> ranges_;
  llvm::IRBuilder<> prologue_;
  llvm::IRBuilder<> builder_;
  std::vector<llvm::Value*> registers_;  // for a variable, its alloca
  std::vector<llvm::Value*> counters_;
  std::vector<llvm::Value*> buffers_;
  Loop* loop_ = nullptr;
  bool streamed_ = false;
};

}  // namespace hone
