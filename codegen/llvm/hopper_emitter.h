// Loop IR's statements of control, and those of Hopper's signals, copy engine and warpgroups, as PTX.
#pragma once

#include "codegen/llvm/block_emitter.h"

namespace hone {

class HopperEmitter : public BlockEmitter {
 protected:
  HopperEmitter(const ir::Function& function, llvm::Function& kernel)
      : BlockEmitter(function, kernel, /*narrow=*/true) {}

  void EmitSpecial(const ir::Statement& statement) override;

 private:
  void EmitPtx(const ir::Control& control);
  void EmitPtx(const ir::Prefetch& prefetch);
  void EmitPtx(const ir::InitializeSignal& signal);
  void EmitPtx(const ir::Arrive& arrive);
  void EmitPtx(const ir::AwaitSignal& wait);
  void EmitPtx(const ir::BulkLoad& load);
  void EmitPtx(const ir::BulkStore& store);
  void EmitPtx(const ir::MultiplyTiles& multiply);

  // `variables` are read and written, as $0 onwards; `operands` are numbered after them.
  void Ptx(const std::string& text, std::vector<llvm::Value*> operands = {},
           std::span<const ir::Register> variables = {});
  llvm::Value* Word(const Index& index) { return Evaluate(index, builder().getInt32Ty()); }
  llvm::Value* SharedAddress(const ir::Address& address);
  llvm::Value* Descriptor(const ir::SharedMatrix& matrix);
};

}  // namespace hone
