// The interface of the modules that hold clang and MLIR. They are loaded on first use, and bring the system's
// LLVM with them, so only bitcode crosses.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace hone::plugin {

struct File {
  std::string path;
  std::string_view text;
};

struct Request {
  std::vector<File> files;  // the first is compiled; clang may read only these and its own headers

  // For clang. What the files' first includes declare is kept for requests with the same key and arguments.
  std::vector<std::string> arguments;
  std::map<std::string, std::string> macros;
  std::string key;

  // For MLIR.
  std::string function;  // empty for main, or else the only public one
  std::string passes;    // run first
  bool via_spirv = false;
};

// Of an MLIR function. A memref is passed as its two pointers, its offset, its sizes and its strides.
struct Operand {
  std::string element;         // such as "f32" or "index"
  std::vector<int64_t> shape;  // negative where it is dynamic
  bool is_memref = false;
};

// MLIR's host code launches kernel i by calling this function, followed by i, with the fields of a
// LaunchShape and then the kernel's parameters.
inline constexpr const char* kLaunchPrefix = "hone.launch.";

struct Reply {
  std::string error;
  std::string bitcode;
  std::vector<std::string> libraries;  // that it may call

  std::string device_bitcode;
  int kernels = 0;
  std::string function;
  std::vector<Operand> parameters;
  std::vector<Operand> results;
};

// Thread-safe.
using Translate = void(const Request& request, Reply& reply);
inline constexpr const char* kTranslateName = "hone_translate";

}  // namespace hone::plugin

extern "C" __attribute__((visibility("default"))) hone::plugin::Translate hone_translate;
