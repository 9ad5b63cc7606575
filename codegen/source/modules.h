// Users' LLVM modules. These throw Error.
#pragma once

#include <set>
#include <string>

#include "search_spaces/language/source.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hone {

// Adds bitcode or textual IR to `module`, which keeps its own target.
void LinkInto(llvm::Module& module, const Source& ir, bool only_needed = false);

// Source that makes a constant point to the function that `name` means in C or C++.
std::string KernelMarker(const std::string& name, bool cxx, bool on_device);
// That function, or without a marker the one of that name.
llvm::Function& TakeKernel(llvm::Module& module, const std::string& name);

// Hides every definition but hone's and the `kept` ones, so that what is unused can be dropped.
void Seal(llvm::Module& module, const std::set<std::string>& kept);

// Turns the calls that stand for launches in MLIR's host code into launches.
void ExpandLaunches(llvm::Module& module);

// What a device module's static shared memory takes.
int64_t StaticSharedBytes(const llvm::Module& module);

}  // namespace hone
