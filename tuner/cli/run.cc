#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "codegen/source/front_ends.h"
#include "results/npy.h"
#include "runtime/fill.h"
#include "runtime/hardware.h"
#include "runtime/kernel.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/problem/t1.h"
#include "search_spaces/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"

namespace hone {
namespace {

// The file for each tensor that `pairs` names.
std::map<int, std::string> AssignFiles(const Program& program, const std::vector<std::string>& pairs,
                                       bool inputs) {
  const std::string_view option = inputs ? "--in" : "--out";
  std::vector<std::string> names;
  std::map<std::string, int> ids;
  for (int id = 0; id < Count(program.tensors); ++id) {
    const Tensor& tensor = program.tensors[id];
    if (inputs ? tensor.IsGiven() : tensor.IsResult()) ids[names.emplace_back(tensor.name)] = id;
  }
  std::map<int, std::string> files;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos || equals + 1 == pair.size())
      Fail("{} {}: expected NAME=FILE.npy, with NAME one of {}", option, pair, Join(names));
    const std::string name = pair.substr(0, equals);
    if (!ids.contains(name))
      Fail("{} {}: the kernel's {} are {}", option, pair, inputs ? "inputs" : "outputs", Join(names));
    if (!files.emplace(ids[name], pair.substr(equals + 1)).second) Fail("{} names '{}' twice", option, name);
  }
  for (const std::string& name : names) {
    // A problem says what its arguments hold.
    if (program.IsOpaque() || files.contains(ids[name]) || (!inputs && !files.empty())) continue;
    Fail("'{0}' ({1}) has no file; add {2} {0}={0}.npy", name, program.tensors[ids[name]].TypeText(), option);
  }
  return files;
}

void RequireDistinct(const std::map<int, std::string>& outputs) {
  std::vector<std::filesystem::path> paths;
  for (const auto& [id, file] : outputs) {
    const std::filesystem::path path = std::filesystem::absolute(file).lexically_normal();
    if (std::ranges::count(paths, path) > 0) Fail("two outputs would be written to {}", file);
    paths.push_back(path);
  }
}

// FILE.mlir[:FUNCTION] is a workload for this command alone. With kernels and no GPU, its target is the
// emulator.
std::pair<Workload, Target> ReadRunnable(const CommonArguments& common, const RunArguments& arguments) {
  WorkloadSpec spec = ReadSpec(common);
  const Target target = HostTarget(common.target);
  if (!IsMlirFile(spec.source.name)) {
    if (!arguments.via.empty()) Fail("--via is for an MLIR file");
    return {BindWorkload(std::move(spec)), target};
  }
  if (!spec.settings.empty()) Fail("{} has no parameters unless a problem file gives them", spec.source.name);
  const bool via_spirv = arguments.via == "spirv";
  if (via_spirv && target.kind == DeviceKind::kCuda)
    Fail("--via spirv runs on the CPU, not on --target cuda");
  bool launches = false;
  const auto problem =
      std::make_shared<Problem>(ProblemOfMlir(spec.source, spec.kernel, via_spirv, launches));
  const std::string id = Hash(spec.source.text);
  return {{std::move(spec), ProgramOf(*problem), id, problem},
          launches == target.IsGpu() ? target : HostTarget(launches ? "emulator" : "cpu")};
}

AlignedBuffer ReadTensor(const Workload& workload, int id, const std::string* input) {
  const Tensor& tensor = workload.program.tensors[id];
  if (input == nullptr && workload.problem)
    return MakeFilled(tensor, workload.problem->arguments[id].fill, id);
  if (input != nullptr && tensor.shape.empty() && ParseNumber(*input))
    return MakeFilled(tensor, {.value = *ParseNumber(*input)}, 0);
  AlignedBuffer buffer(tensor.SizeBytes());
  if (input != nullptr) ReadNpy(*input, tensor, buffer.data(), /*any_shape=*/workload.problem != nullptr);
  return buffer;
}

}  // namespace

ExitCode RunKernel(const CommonArguments& common, const RunArguments& arguments) {
  const auto [workload, target] = ReadRunnable(common, arguments);
  const Program& program = workload.program;
  // Standard output is a program's own.
  const bool is_program = IsMlirFile(workload.spec.source.name);
  const std::map<int, std::string> inputs = AssignFiles(program, arguments.inputs, /*inputs=*/true);
  const std::map<int, std::string> outputs = AssignFiles(program, arguments.outputs, /*inputs=*/false);
  RequireDistinct(outputs);
  RequireMemory(CountWork(program).bytes, workload.spec.text);
  LinkLibraries(common);
  std::vector<Database> layers = is_program ? std::vector<Database>() : OpenLayers(common);
  const Selection selection = Select(layers, workload, target);

  std::map<int, AlignedBuffer> buffers;
  const auto allocate = [&](const std::vector<int>& ids) {
    std::vector<void*> pointers;
    for (const int id : ids) {
      pointers.push_back(
          (buffers[id] = ReadTensor(workload, id, inputs.contains(id) ? &inputs.at(id) : nullptr)).data());
    }
    return pointers;
  };
  const std::vector<void*> constants = allocate(program.WithRole(Role::kConstant));
  const std::vector<void*> pointers = allocate(program.Arguments());
  const Kernel kernel(workload, target, selection, constants.data());
  const double start = Now();
  RunOnHostMemory(kernel, program, pointers);
  const double time_ns = (Now() - start) * 1e9;
  for (const auto& [id, file] : outputs) WriteNpy(file, program.tensors[id], buffers.at(id).data());

  std::optional<double> result;
  if (is_program && !program.tensors.empty() && !workload.problem->arguments.back().passed)
    Decode(program.tensors.back().type, pointers.back(), {&result.emplace(), 1});

  if (common.json) {
    Json description = Json::parse(kernel.description());
    description["first_run_ns"] = time_ns;
    if (result) description["result"] = *result;
    PrintJson(description);
  } else if (is_program) {
    if (result) fmt::print("{}\n", *result);
  } else {
    fmt::print("{}: match {}, first run {}\n", Printable(workload.spec.text), Name(selection.match),
               FormatTime(time_ns));
  }
  return kDone;
}

}  // namespace hone
