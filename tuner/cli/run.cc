#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "codegen/source/front_ends.h"
#include "results/npy.h"
#include "results/overwrite_guard.h"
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

// FILE.mlir[:FUNCTION] is a workload for this command alone. With kernels and no GPU, its target is the
// emulator.
std::pair<Workload, Target> ReadRunnable(const CommonArguments& common, const RunArguments& arguments) {
  WorkloadSpec spec = ReadSpec(common);
  const Target target = HostTarget(common.target);
  if (!IsMlirFile(spec.source.name)) {
    if (!arguments.via.empty()) Fail("--via is for an MLIR file");
    return {BindAndNote(std::move(spec)), target};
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

// The value of a scalar that is given as the number `text`. A float is rounded; nothing else is changed to
// fit.
python::Value ParseScalar(const Tensor& tensor, const std::string& text) {
  const ScalarTraits& traits = Traits(tensor.type);
  const double number = ParseNumber(text).value();
  if (IsFloat(tensor.type)) {
    if (std::isfinite(RoundTo(tensor.type, number))) return number;
    Fail("--in {}={}: it does not fit in {}, whose largest value is {:g}", tensor.name, text, traits.name,
         traits.highest);
  }
  // Past this a double does not hold every whole number, so the digits themselves are read.
  constexpr double kExactDoubles = 0x1p53;
  if (std::abs(number) < kExactDoubles) {
    if (number == std::trunc(number) && number >= traits.lowest && number <= traits.highest) return number;
  } else if (tensor.type == ScalarType::kI64) {
    if (const std::optional<int64_t> whole = ParseInteger(text)) return *whole;
  } else if (tensor.type == ScalarType::kU64) {
    if (uint64_t whole = 0; llvm::to_integer(text, whole, 10)) return static_cast<int64_t>(whole);
  }
  Fail("--in {}={}: it is not a whole number that fits in {}", tensor.name, text, traits.name);
}

AlignedBuffer ReadTensor(const Workload& workload, int id, const std::string* input) {
  const Tensor& tensor = workload.program.tensors[id];
  if (input == nullptr && workload.problem)
    return MakeFilled(tensor, workload.problem->arguments[id].fill, id);
  if (input != nullptr && tensor.shape.empty() && ParseNumber(*input))
    return MakeFilled(tensor, {.value = ParseScalar(tensor, *input)}, 0);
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
  for (const auto& [id, file] : inputs) NoteInput(file);
  std::vector<std::string> written;
  for (const auto& [id, file] : outputs) {
    ClaimOutput(file);
    written.push_back(file);
  }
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
    PrintSummary(fmt::format("{}: match {}, first run {}", workload.spec.text, Name(selection.match),
                             FormatTime(time_ns)),
                 written);
  }
  return kDone;
}

}  // namespace hone
