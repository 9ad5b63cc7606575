#include "codegen/source/cuda.h"

#include <dlfcn.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

#include <filesystem>

#include "search_spaces/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

fs::path Toolkit() {
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder != '\0') return folder;
  }
  return "/usr/local/cuda";
}

void* OpenNvrtc() {
  for (const fs::path& folder : {Toolkit() / "lib64", fs::path()}) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
      if (void* library = dlopen((folder / name).c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  Fail(
      "CUDA source needs NVRTC 12 or 13 on a GPU. Install the CUDA toolkit, and set CUDA_HOME if it is not "
      "in {}",
      Toolkit().string());
}

void* Nvrtc() {
  static void* const library = OpenNvrtc();
  return library;
}

// Every function that hone calls takes integers and pointers, and returns 0 for success.
template <typename... Arguments>
bool Call(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(Nvrtc(), name))(arguments...) == 0;
}

std::string Fetch(void* program, const std::string& getter) {
  size_t size = 1;
  Call((getter + "Size").c_str(), program, &size);
  std::string text(size, '\0');
  Call(getter.c_str(), program, text.data());
  return text.substr(0, size - 1);
}

std::vector<int64_t> ParameterBytes(llvm::StringRef ptx, const std::string& kernel) {
  const llvm::Regex declaration(R"(\.[busf]([0-9]+) [^[]*(\[([0-9]+)])?)");
  std::vector<int64_t> bytes;
  for (const std::string& line : Split(ptx.split(".entry " + kernel + "(").second.split(')').first, ',')) {
    llvm::SmallVector<llvm::StringRef, 4> groups;
    if (declaration.match(line, &groups))
      bytes.push_back(ParseInteger(groups[1]).value_or(0) / 8 * ParseInteger(groups[3]).value_or(1));
  }
  return bytes;
}

// NVRTC has one kind of folder, and takes each option as one word.
std::string NvrtcOption(const CompilerOption& option) {
  if (option.kind == CompilerOption::Kind::kHeaderFolder) return "-I" + option.value;
  if (option.flag == "-include") return "--pre-include=" + option.value;
  return option.flag + option.value;
}

}  // namespace

std::vector<plugin::File> StandInHeaders() {
  std::vector<plugin::File> headers = {
      {"stdint.h",
       "#pragma once\n"
       "typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long int64_t;\n"
       "typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;\n"
       "typedef unsigned long uint64_t; typedef long intptr_t; typedef unsigned long uintptr_t;\n"},
      {"cstdint", "#include <stdint.h>\n"}};
  for (const char* name :
       {"stdio.h", "stdlib.h", "math.h", "cstdio", "cstdlib", "cmath", "cuda.h", "cuda_runtime.h"})
    headers.push_back({name, "\n"});
  return headers;
}

void RequireNvrtc() { Nvrtc(); }

std::string FindLibdevice() {
  const fs::path path = Toolkit() / "nvvm/libdevice/libdevice.10.bc";
  if (!fs::exists(path))
    Fail("the kernel's math needs {}; install the CUDA toolkit, or set CUDA_HOME", path.string());
  return path;
}

Ptx CompileWithNvrtc(const Problem& problem, const std::string& text, const Macros& macros,
                     const CompilerOptions& given, int arch) {
  std::vector<std::string> options;
  for (const CompilerOption& option : given) options.push_back(NvrtcOption(option));
  options.insert(options.end(),
                 {fmt::format("--gpu-architecture=compute_{}", arch), "-I" + (Toolkit() / "include").string(),
                  "-I" + fs::path(problem.files[0].name).parent_path().string()});
  for (const auto& [name, value] : macros) options.push_back(fmt::format("-D{}={}", name, value));
  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
  const std::vector<plugin::File> headers = StandInHeaders();
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const plugin::File& header : headers) {
    names.push_back(header.path.c_str());
    texts.push_back(header.text.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
  }

  void* program = nullptr;
  if (!Call("nvrtcCreateProgram", &program, text.c_str(), problem.files[0].name.c_str(),
            static_cast<int>(names.size()), texts.data(), names.data()))
    Fail("NVRTC cannot start");
  const llvm::scope_exit destroy([&] { Call("nvrtcDestroyProgram", &program); });
  const char* lowered = nullptr;
  if (!Call("nvrtcAddNameExpression", program, problem.kernel.c_str()) ||
      !Call("nvrtcCompileProgram", program, static_cast<int>(words.size()), words.data()) ||
      !Call("nvrtcGetLoweredName", program, problem.kernel.c_str(), &lowered))
    Fail("{:.1500}", Fetch(program, "nvrtcGetProgramLog"));
  Ptx ptx{Fetch(program, "nvrtcGetPTX"), lowered};
  ptx.parameter_bytes = ParameterBytes(ptx.text, ptx.kernel);
  return ptx;
}

}  // namespace hone
