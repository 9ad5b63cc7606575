#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "results/npy.h"
#include "runtime/hardware.h"
#include "runtime/kernel.h"
#include "search_spaces/arithmetic.h"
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
    if (inputs ? tensor.IsGiven() : tensor.role == Role::kOutput) ids[names.emplace_back(tensor.name)] = id;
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
    if (files.contains(ids[name]) || (!inputs && !files.empty())) continue;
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

}  // namespace

ExitCode RunKernel(const CommonArguments& common, const RunArguments& arguments) {
  const Workload workload = ReadWorkload(common);
  const Program& program = workload.program;
  const Target target = HostTarget(common.target);
  const std::map<int, std::string> inputs = AssignFiles(program, arguments.inputs, /*inputs=*/true);
  const std::map<int, std::string> outputs = AssignFiles(program, arguments.outputs, /*inputs=*/false);
  RequireDistinct(outputs);
  RequireMemory(CountWork(program).bytes, workload.spec.text);
  std::vector<Database> layers = OpenLayers(common);
  const Selection selection = Select(layers, workload, target);

  std::map<int, AlignedBuffer> buffers;
  const auto allocate = [&](const std::vector<int>& ids) {
    std::vector<void*> pointers;
    for (const int id : ids) {
      char* elements = (buffers[id] = AlignedBuffer(program.tensors[id].SizeBytes())).data();
      if (inputs.contains(id)) ReadNpy(inputs.at(id), program.tensors[id], elements);
      pointers.push_back(elements);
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

  if (common.json) {
    Json description = Json::parse(kernel.description());
    description["first_run_ns"] = time_ns;
    PrintJson(description);
  } else {
    fmt::print("{}: match {}, first run {}\n", Printable(workload.spec.text), Name(selection.match),
               FormatTime(time_ns));
  }
  return kDone;
}

}  // namespace hone
