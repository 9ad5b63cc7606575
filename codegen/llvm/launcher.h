#pragma once

#include <llvm/IR/IRBuilder.h>

namespace hone {

struct KernelLaunch {
  int kernel = 0;
  int64_t blocks = 1;
  int64_t threads = 1;
};

// Packs `arguments` as the CUDA driver takes them, and calls hone_gpu_launch. An argument is a pointer,
// a bool, an integer of 8 to 64 bits, or any float. They live on the stack, and the driver copies them
// during the call, so a launch can be captured in a graph.
void EmitGpuLaunch(llvm::IRBuilder<>& builder, llvm::Value* launcher, KernelLaunch shape,
                   llvm::ArrayRef<llvm::Value*> arguments);

}  // namespace hone
