#include "codegen/loop_ir/launches.h"

#include <map>

namespace hone {
namespace {

void Collect(const ir::Block& block, std::map<int, KernelParameter>& used) {
  for (const ir::Statement& statement : block) {
    if (const auto* load = std::get_if<ir::Load>(&statement.kind)) used[load->address.buffer].read = true;
    if (const auto* copy = std::get_if<ir::AsyncCopy>(&statement.kind)) used[copy->from.buffer].read = true;
    if (const auto* store = std::get_if<ir::Store>(&statement.kind))
      used[store->address.buffer].written = true;
    if (const auto* loop = std::get_if<ir::For>(&statement.kind)) Collect(loop->body, used);
    if (const auto* branch = std::get_if<ir::If>(&statement.kind)) {
      Collect(branch->then, used);
      Collect(branch->otherwise, used);
    }
  }
}

}  // namespace

std::vector<const ir::Launch*> Launches(const ir::Function& function) {
  std::vector<const ir::Launch*> launches;
  for (const ir::Statement& statement : function.body) {
    if (const auto* launch = std::get_if<ir::Launch>(&statement.kind)) launches.push_back(launch);
  }
  return launches;
}

std::vector<KernelParameter> KernelParameters(const ir::Function& function, const ir::Launch& launch) {
  std::map<int, KernelParameter> used;
  Collect(launch.body, used);
  std::vector<KernelParameter> parameters;
  for (const auto& [buffer, use] : used) {
    if (function.buffers[buffer].place != ir::Place::kShared)
      parameters.push_back({buffer, use.read, use.written});
  }
  return parameters;
}

}  // namespace hone
