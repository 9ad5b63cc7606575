#include "tuner/export/exporter.h"

#include <fmt/ranges.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <llvm/Object/ArchiveWriter.h>
#include <tbb/parallel_for.h>

#include <filesystem>
#include <set>

#include "jit/llvm_error.h"
#include "runtime/kernel_compiler.h"
#include "search_spaces/error.h"
#include "search_spaces/text.h"
#include "tuner/export/embedded.h"

namespace hone {
namespace {

// Users' text reaches the header only as identifiers, and as strings with every other byte escaped.
std::string Identifier(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return text;
}

std::string Literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    const bool plain = std::isalnum(c) != 0 ||
                       std::string_view(" _=.,:+-").find(static_cast<char>(c)) != std::string_view::npos;
    literal += plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return literal + "\"";
}

std::string ShortText(const WorkloadSpec& spec) {
  std::vector<std::string> words = SplitWords(spec.text);
  words[0] = spec.kernel.empty() ? std::filesystem::path(spec.source.name).stem().string() : spec.kernel;
  return Join(words, " ");
}

std::string_view ElementType(ScalarType type) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"", "uint8_t", "int8_t", "int32_t", "uint16_t", "uint16_t", "float", "double"});
  return kNames[static_cast<size_t>(type)];
}

// The parameters of a C function that takes these tensors, and the list of them.
std::pair<std::string, std::string> Parameters(const Program& program, const std::vector<int>& ids,
                                               std::string_view cast) {
  std::string declared;
  std::string listed;
  for (const int id : ids) {
    const Tensor& tensor = program.tensors[id];
    declared += fmt::format("\n    {}{}* {}_, /* {} */", tensor.IsGiven() ? "const " : "",
                            ElementType(tensor.type), Identifier(tensor.name), tensor.TypeText());
    listed += fmt::format("({}){}_, ", cast, Identifier(tensor.name));
  }
  return {declared, listed};
}

std::string Declarations(const std::string& symbol, const Workload& workload, const KernelObject& object,
                         const Target& target) {
  const Program& program = workload.program;
  const std::vector<int> constants = program.WithRole(Role::kConstant);
  std::vector<int64_t> numbers = {std::ssize(constants), std::ssize(program.Arguments())};
  for (const KernelArgument& argument : ArgumentsOf(program))
    numbers.insert(numbers.end(), {argument.bytes, argument.given, argument.scalar});
  numbers.push_back(std::ssize(object.shared_bytes));
  numbers.insert(numbers.end(), object.shared_bytes.begin(), object.shared_bytes.end());
  const auto [constant_parameters, constant_list] = Parameters(program, constants, "const void*");
  const auto [parameters, list] = Parameters(program, program.Arguments(), "void*");
  return fmt::format(R"(
void {0}_entry(void);
void {0}_prepare(void);
extern const char {0}_ptx[];
static const int64_t {0}_numbers[] = {{{1}}};
static const hone_exported_code {0} = {{
    {2}, {3}, {4}, {0}_entry, {5},
    {6}, {7}, {0}_numbers}};

static inline int {0}_create({8}
    hone_exported** kernel) {{
  const void* const constants[] = {{{9}NULL}};
  return hone_exported_create(&{0}, constants, kernel);
}}

static inline int {0}_run(const hone_exported* kernel,{10}
    void* stream) {{
  void* const args[] = {{{11}NULL}};
  return hone_exported_run(kernel, args, NULL, stream);
}}
)",
                     symbol, fmt::join(numbers, ", "), Literal(ShortText(workload.spec)),
                     object.memory.workspace_bytes, object.memory.constant_bytes,
                     object.memory.constant_bytes > 0 ? symbol + "_prepare" : "NULL",
                     Literal(Join(target.hardware.features, ",")), target.IsGpu() ? symbol + "_ptx" : "NULL",
                     constant_parameters, constant_list, parameters, list);
}

// The code that the JIT would run, under other names.
KernelObject CompileAs(const std::string& symbol, const Program& program, const Target& target,
                       const Schedule& schedule) {
  LoweredKernel lowered = Lower(program, target, schedule);
  for (ir::Function& function : lowered.functions)
    function.name = symbol + (function.name == kEntryName ? "_entry" : "_prepare");
  return KernelCompiler::Shared().Compile(lowered, target, KernelOptions(target));
}

std::string TextObject(const std::string& symbol, const std::string& text, const Target& target) {
  const auto build = [&](llvm::Module& module) {
    llvm::Constant* bytes = llvm::ConstantDataArray::getString(module.getContext(), text);
    auto* variable = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(symbol, bytes->getType()));
    variable->setInitializer(bytes);
    variable->setConstant(true);
  };
  return KernelCompiler::Shared().compiler().Compile(build, MachineFor(target), {.passes = "verify"});
}

// The objects, by name, and then the runtime's.
std::string Archive(const std::vector<std::pair<std::string, std::string>>& objects) {
  std::vector<llvm::NewArchiveMember> members;
  members.reserve(objects.size());
  for (const auto& [name, code] : objects) members.emplace_back(llvm::MemoryBufferRef(code, name));
  const std::string doing = "cannot make the library";
  const auto runtime = jit::Check(llvm::object::Archive::create({ExportRuntimeArchive(), "runtime"}), doing);
  llvm::Error error = llvm::Error::success();
  for (const llvm::object::Archive::Child& child : runtime->children(error))
    members.push_back(jit::Check(llvm::NewArchiveMember::getOldMember(child, /*Deterministic=*/true), doing));
  jit::Check(std::move(error), doing);
  return jit::Check(llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                               llvm::object::Archive::K_GNU,
                                               /*Deterministic=*/true, /*Thin=*/false),
                    doing)
      ->getBuffer()
      .str();
}

}  // namespace

ExportedLibrary Export(const std::string& name,
                       const std::vector<std::pair<const Workload*, Schedule>>& kernels,
                       const Target& target) {
  if (name.empty() || name != Identifier(name) || std::isdigit(static_cast<unsigned char>(name[0])) != 0)
    Fail("--name {}: the name starts every symbol, so it must be a C identifier", name);
  if (target.kind == DeviceKind::kEmulator)
    Fail("the emulator's code cannot be exported; export for cpu or cuda");

  ExportedLibrary library;
  std::set<std::string> taken;
  for (const auto& [workload, schedule] : kernels) {
    std::string text = ShortText(workload->spec);
    std::erase(text, '=');
    const std::string plain = name + "_" + Identifier(text);
    std::string symbol = plain;
    for (int number = 2; !taken.insert(symbol).second; ++number) symbol = fmt::format("{}_{}", plain, number);
    library.symbols.push_back(symbol);
  }
  std::vector<KernelObject> compiled(kernels.size());
  tbb::parallel_for(size_t{0}, kernels.size(), [&](size_t i) {
    compiled[i] = CompileAs(library.symbols[i], kernels[i].first->program, target, kernels[i].second);
  });

  std::vector<std::pair<std::string, std::string>> objects;
  std::string declarations;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const std::string& symbol = library.symbols[i];
    objects.emplace_back(symbol + ".o", compiled[i].code);
    if (target.IsGpu())
      objects.emplace_back(symbol + "_ptx.o", TextObject(symbol + "_ptx", compiled[i].ptx, target));
    declarations += Declarations(symbol, *kernels[i].first, compiled[i], target);
  }
  library.archive = Archive(objects);
  library.header = fmt::format(
      R"(/* Written by hone export, for {0}. Link with -l{1} -lstdc++ -lm -pthread. */
#ifndef {1}_H_
#define {1}_H_

{2}
#ifdef __cplusplus
extern "C" {{
#endif
{3}
/* Every kernel, then NULL. */
static inline const hone_exported_code* const* {1}_all(void) {{
  static const hone_exported_code* const all[] = {{
      &{4}, NULL}};
  return all;
}}

#ifdef __cplusplus
}}
#endif

#endif
)",
      ToString(target), name, ExportRuntimeHeader(), declarations, fmt::join(library.symbols, ",\n      &"));
  return library;
}

}  // namespace hone
