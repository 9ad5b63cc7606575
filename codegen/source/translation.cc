#include "codegen/source/translation.h"

#include <llvm/IR/Module.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Regex.h>

#include <filesystem>

#include "codegen/source/cuda.h"
#include "codegen/source/entry.h"
#include "codegen/source/front_ends.h"
#include "codegen/source/modules.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// Where clang finds the files that are hone's.
constexpr const char* kBuiltInFolder = "/hone-built-in/";

// The libraries that the linker's options name.
Words LibrariesOf(const CompilerOptions& options) {
  Words libraries;
  for (const CompilerOption& option : options) {
    // The process has these, and their .so files are scripts.
    if (option.kind != CompilerOption::Kind::kLibrary ||
        llvm::is_contained({"m", "c", "pthread", "dl", "rt", "stdc++"}, option.value))
      continue;
    const std::string file = fmt::format("lib{}.so", option.value);
    const auto folder = std::ranges::find_if(options, [&](const CompilerOption& other) {
      return other.kind == CompilerOption::Kind::kLibraryFolder && fs::exists(fs::path(other.value) / file);
    });
    libraries.push_back(folder != options.end() ? (fs::path(folder->value) / file).string() : file);
  }
  return libraries;
}

bool IsForLinker(std::string_view option) {
  return option.starts_with("-l") || option.starts_with("-L") || option.starts_with("-Wl,") ||
         option == "-shared";
}

void LinkLibdevice(llvm::Module& module) {
  if (llvm::none_of(module,
                    [](const llvm::Function& function) { return function.getName().starts_with("__nv_"); }))
    return;
  const std::string path = FindLibdevice();
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) Fail("cannot read {}: {}", path, file.getError().message());
  LinkInto(module, {path, (*file)->getBuffer().str()}, /*only_needed=*/true);
}

class Translator {
 public:
  Translator(const Problem& problem, const Configuration& configuration, const Target& target)
      : problem_(problem),
        target_(target),
        macros_(MacrosOf(problem, configuration)),
        source_(problem.files[0]) {
    result_.libraries = LibrariesOf(OptionsOf(problem, macros_));
    if (target.IsGpu() && problem.launch) shape_ = ShapeOf(*problem.launch, configuration);
    if (problem.language >= Language::kLlvm) source_.text = Substitute(source_.text, macros_, /*bare=*/true);
    if (problem.for_kernel_tuner && problem.language == Language::kCuda) SpellUnrollFactors();
    for (const ProblemArgument& argument : problem.arguments) {
      if (argument.tensor.role == Role::kConstant) variables_.insert(argument.tensor.name);
    }
  }

  Translation Run() && {
    if (problem_.language == Language::kMlir) {
      FromMlir();
    } else if (problem_.language == Language::kCuda && target_.kind == DeviceKind::kCuda) {
      FromNvrtc();
    } else {
      const Source ir = problem_.language == Language::kLlvm ? source_ : FromClang();
      target_.IsGpu() ? AsGpuKernel(ir) : AsFunction(ir, std::nullopt);
    }
    return std::move(result_);
  }

 private:
  // NVRTC expands no macro in this pragma. A factor of 0 leaves the loop to the compiler.
  void SpellUnrollFactors() {
    Words lines = Split(source_.text, '\n');
    const llvm::Regex pragma(
        "^[ \t]*#pragma[ \t]+unroll[ \t(]+([A-Za-z0-9_]*loop_unroll_factor[A-Za-z0-9_]*)");
    for (std::string& line : lines) {
      llvm::SmallVector<llvm::StringRef, 2> groups;
      const auto factor = pragma.match(line, &groups) ? macros_.find(groups[1].str()) : macros_.end();
      if (factor != macros_.end()) line = factor->second == "0" ? "" : "#pragma unroll " + factor->second;
    }
    source_.text = Join(lines, "\n");
  }

  Words CpuArguments() const {
    Words options = CpuOptions(problem_, macros_);
    std::erase_if(options, IsForLinker);
    Words words = {problem_.language == Language::kC ? "-xc" : "-xc++", "-fPIC", "-O3", "-fno-math-errno"};
    llvm::append_range(words, options);
    if (NamesProcessor(options)) return words;
    const Hardware& hardware = target_.hardware;
    words.insert(words.end(), {"-Xclang", "-target-cpu", "-Xclang", hardware.cpu});
    const auto add = [&](const char* sign, const std::string& feature) {
      words.insert(words.end(), {"-Xclang", "-target-feature", "-Xclang", sign + feature});
    };
    for (const std::string& feature : hardware.features) add("+", feature);
    for (const std::string& feature : hardware.absent) add("-", feature);
    for (const std::string& option : options) {
      if (option.starts_with("-mno-") && llvm::is_contained(hardware.features, option.substr(5)))
        add("-", option.substr(5));
    }
    return words;
  }

  // Of NVRTC's options, only those that change what the source means.
  Words CudaArguments() const {
    Words words = {"-xcuda",
                   "-O3",
                   "--cuda-device-only",
                   "-nocudainc",
                   "-nocudalib",
                   "--cuda-gpu-arch=sm_80",
                   "--cuda-feature=+ptx78",
                   "-isystem",
                   kBuiltInFolder,
                   "-include",
                   std::string(kBuiltInFolder) + "prelude"};
    CompilerOptions options = CudaOptions(problem_, macros_);
    std::erase_if(options, [](const CompilerOption& option) {
      const bool names_standard = option.flag.starts_with("-std=") || option.flag.starts_with("--std=");
      return IsForLinker(option.flag) || (option.kind == CompilerOption::Kind::kOther && !names_standard);
    });
    llvm::append_range(words, Spell(options));
    return words;
  }

  Source FromClang() {
    const bool cuda = problem_.language == Language::kCuda;
    const std::string text =
        source_.text + KernelMarker(problem_.kernel, problem_.language != Language::kC, cuda);
    plugin::Request request{
        .files = {{source_.name, text}},
        .arguments = {fmt::format("-fmacro-prefix-map={}/=", fs::path(source_.name).parent_path().string())},
        .macros = macros_,
        .key = problem_.source_hash + problem_.identity};
    llvm::append_range(request.arguments, cuda ? CudaArguments() : CpuArguments());
    for (const Source& file : std::span(problem_.files).subspan(1))
      request.files.push_back({file.name, file.text});
    if (cuda) {
      for (const plugin::File& header : StandInHeaders())
        request.files.push_back({kBuiltInFolder + header.path, header.text});
      request.files.push_back({std::string(kBuiltInFolder) + "cuda_fp16.h", "\n"});
      request.files.push_back({std::string(kBuiltInFolder) + "prelude", CudaPrelude()});
    }
    plugin::Reply reply = RunFrontEnd(problem_.language, request);
    llvm::append_range(result_.libraries, reply.libraries);
    return {source_.name, std::move(reply.bitcode)};
  }

  void FromMlir() {
    const auto passes = macros_.find("mlir_passes");
    plugin::Reply reply =
        RunFrontEnd(Language::kMlir, {.files = {{source_.name, source_.text}},
                                      .function = problem_.kernel,
                                      .passes = passes != macros_.end() ? passes->second : "",
                                      .via_spirv = problem_.via_spirv});
    if ((reply.kernels > 0) != target_.IsGpu())
      Fail("{} launches {}; use --target {}", source_.name, target_.IsGpu() ? "no GPU kernel" : "GPU kernels",
           target_.IsGpu() ? "cpu" : "cuda or --target emulator");
    llvm::append_range(result_.libraries, reply.libraries);
    AsFunction({source_.name, std::move(reply.bitcode)}, std::move(reply.parameters));
    if (reply.kernels == 0) return;
    result_.shared_bytes.resize(reply.kernels);
    result_.device = [ir = Source{source_.name, std::move(reply.device_bitcode)},
                      target = target_.kind](llvm::Module& module) {
      LinkInto(module, ir);
      if (target == DeviceKind::kCuda) LinkLibdevice(module);
      Seal(module, {});
    };
  }

  void FromNvrtc() {
    CompilerOptions options = CudaOptions(problem_, macros_);
    std::erase_if(options, [](const CompilerOption& option) { return IsForLinker(option.flag); });
    Ptx ptx = CompileWithNvrtc(problem_, source_.text, macros_, options, target_.hardware.gpu.arch);
    CheckParameters(problem_, ptx.parameter_bytes);
    result_.ptx = std::move(ptx.text);
    result_.ptx_kernel = std::move(ptx.kernel);
    AddLaunch();
  }

  void AsFunction(Source ir, std::optional<std::vector<plugin::Operand>> mlir) {
    result_.host = [&problem = problem_, ir = std::move(ir), mlir = std::move(mlir),
                    on_cpu = !target_.IsGpu()](llvm::Module& module) {
      // On the emulator the module has the device's code already.
      std::set<std::string> kept;
      for (const llvm::GlobalValue& value : module.global_values()) kept.insert(value.getName().str());
      LinkInto(module, ir);
      llvm::Function& kernel = TakeKernel(module, problem.kernel);
      kept.insert(kernel.getName().str());
      AddCallingEntry(kernel, problem, mlir ? &*mlir : nullptr);
      AddPrepare(module, problem, /*to_variables=*/on_cpu);
      if (mlir) ExpandLaunches(module);
      Seal(module, kept);
    };
  }

  void AsGpuKernel(Source ir) {
    result_.device = [&problem = problem_, ir = std::move(ir), kept = variables_,
                      target = target_.kind](llvm::Module& module) {
      LinkInto(module, ir);
      llvm::Function& kernel = TakeKernel(module, problem.kernel);
      if (kernel.getCallingConv() != llvm::CallingConv::PTX_Kernel)
        Fail("{} is no GPU kernel: it is neither __global__ nor a ptx_kernel", problem.kernel);
      CheckParameters(problem, kernel);
      kernel.setName(std::string(kGpuKernelPrefix) + "0");
      if (target == DeviceKind::kCuda) LinkLibdevice(module);
      Seal(module, kept);
    };
    AddLaunch();
  }

  void AddLaunch() {
    result_.shared_bytes = {std::exchange(shape_.shared_bytes, 0)};
    result_.host = [&problem = problem_, shape = shape_](llvm::Module& module) {
      AddLaunchingEntry(module, problem, shape);
      AddPrepare(module, problem, /*to_variables=*/false);
    };
  }

  const Problem& problem_;
  const Target& target_;
  Macros macros_;
  Source source_;
  LaunchShape shape_;
  std::set<std::string> variables_;
  Translation result_;
};

}  // namespace

void RequireToolchain(const Problem& problem, const Target& target) {
  const bool cuda = problem.language == Language::kCuda;
  if (problem.language <= Language::kCuda && cuda != target.IsGpu()) {
    Fail("the kernel is for a {}, and the target is {}; use --target {}", cuda ? "GPU" : "CPU",
         ToString(target), cuda ? "cuda or --target emulator" : "cpu");
  }
  if (cuda && target.kind == DeviceKind::kCuda) {
    RequireNvrtc();
  } else {
    RequireFrontEnd(problem.language);
  }
}

Translation Translate(const Problem& problem, const Configuration& configuration, const Target& target) {
  RequireToolchain(problem, target);
  return Translator(problem, configuration, target).Run();
}

}  // namespace hone
