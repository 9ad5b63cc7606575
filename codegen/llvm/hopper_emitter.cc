#include "codegen/llvm/hopper_emitter.h"

#include <fmt/ranges.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <bit>

#include "search_spaces/arithmetic.h"
#include "search_spaces/gpu/bulk_tile.h"

namespace hone {
namespace {

using ir::Control;
using llvm::Value;

// "$first, ..." for `count` operands.
std::string Numbered(size_t first, size_t count) {
  std::vector<std::string> names;
  for (size_t i = first; i < first + count; ++i) names.push_back(fmt::format("${}", i));
  return fmt::to_string(fmt::join(names, ", "));
}

std::string Constraint(const llvm::Type* type) {
  if (type->isFloatTy()) return "f";
  if (type->isIntegerTy(16)) return "h";
  return type->isIntegerTy(32) ? "r" : "l";
}

}  // namespace

void HopperEmitter::EmitSpecial(const ir::Statement& statement) {
  const auto emit = [&]<typename Kind>(const Kind& kind) {
    if constexpr (requires { this->EmitPtx(kind); }) {
      EmitPtx(kind);
    } else {
      HONE_UNREACHABLE();
    }
  };
  std::visit(emit, statement.kind);
}

void HopperEmitter::Ptx(const std::string& text, std::vector<Value*> operands,
                        std::span<const ir::Register> variables) {
  llvm::IRBuilder<>& b = builder();
  std::vector<std::string> constraints;
  std::vector<llvm::Type*> results;
  for (const Value* operand : operands) constraints.push_back(Constraint(operand->getType()));
  for (size_t i = 0; i < variables.size(); ++i) {
    results.push_back(operands.emplace_back(Read(variables[i]))->getType());
    constraints.insert(constraints.begin() + static_cast<ptrdiff_t>(i), "=" + Constraint(results[i]));
    constraints.push_back(std::to_string(i));
  }
  constraints.emplace_back("~{memory}");
  std::vector<llvm::Type*> types;
  types.reserve(operands.size());
  for (const Value* operand : operands) types.push_back(operand->getType());
  llvm::Type* result = results.empty() ? b.getVoidTy() : llvm::StructType::get(b.getContext(), results);
  llvm::CallInst* call =
      b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text,
                                        fmt::to_string(fmt::join(constraints, ",")), /*hasSideEffects=*/true),
                   operands);
  call->setConvergent();
  for (unsigned i = 0; i < variables.size(); ++i) Write(variables[i], b.CreateExtractValue(call, i));
}

// Without the swizzle, which the hardware applies itself.
Value* HopperEmitter::SharedAddress(const ir::Address& address) {
  const int bytes = Bytes(function().buffers[address.buffer].type);
  return builder().CreateAdd(builder().CreatePtrToInt(Base(address.buffer), builder().getInt32Ty()),
                             Word(address.offset * bytes));
}

void HopperEmitter::EmitPtx(const Control& control) {
  llvm::IRBuilder<>& b = builder();
  const auto ptx = [&](const char* text) {
    Ptx(fmt::format(fmt::runtime(text), control.number), {}, control.variables);
  };
  switch (control.kind) {
    case Control::kCommitCopies:
      return void(b.CreateIntrinsic(llvm::Intrinsic::nvvm_cp_async_commit_group, {}));
    case Control::kAwaitCopies:
      return void(b.CreateIntrinsic(llvm::Intrinsic::nvvm_cp_async_wait_group, {b.getInt32(control.number)}));
    case Control::kWarpBarrier:
      return ptx("bar.warp.sync 0xffffffff;");
    case Control::kClusterBarrier:
      return ptx(control.number == 0 ? "barrier.cluster.arrive.relaxed; barrier.cluster.wait;"
                                     : "barrier.cluster.arrive; barrier.cluster.wait;");
    case Control::kPublishShared:
      return ptx("fence.proxy.async.shared::cta;");
    case Control::kPublishSignals:
      return ptx("fence.mbarrier_init.release.cluster;");
    case Control::kCommitStores:
      return ptx("cp.async.bulk.commit_group;");
    case Control::kAwaitStores:
      return ptx("cp.async.bulk.wait_group.read {};");
    case Control::kBeginProducts:
      return ptx("wgmma.fence.sync.aligned;");
    case Control::kCommitProducts:
      return ptx("wgmma.commit_group.sync.aligned;");
    case Control::kAwaitProducts:
      return ptx("wgmma.wait_group.sync.aligned {};");
    case Control::kGiveUpRegisters:
      return ptx("setmaxnreg.dec.sync.aligned.u32 {};");
    case Control::kTakeRegisters:
      return ptx("setmaxnreg.inc.sync.aligned.u32 {};");
    case Control::kAwaitEarlierLaunch:
      return ptx("griddepcontrol.wait;");
    case Control::kAdmitNextLaunch:
      return ptx("griddepcontrol.launch_dependents;");
  }
}

void HopperEmitter::EmitPtx(const ir::Prefetch& prefetch) {
  Ptx("prefetch.tensormap [$0];", {Base(prefetch.address.buffer)});
}

void HopperEmitter::EmitPtx(const ir::InitializeSignal& signal) {
  Ptx("mbarrier.init.shared::cta.b64 [$0], $1;", {SharedAddress(signal.signal), Word(signal.arrivals)});
}

void HopperEmitter::EmitPtx(const ir::Arrive& arrive) {
  Value* signal = SharedAddress(arrive.signal);
  if (arrive.rank) {
    Ptx("{ .reg .b32 far; mapa.shared::cluster.u32 far, $0, $1; mbarrier.arrive.shared::cluster.b64 _, "
        "[far]; }",
        {signal, Word(*arrive.rank)});
  } else if (arrive.bytes > 0) {
    Ptx("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", {signal, Word(arrive.bytes)});
  } else {
    Ptx("mbarrier.arrive.shared::cta.b64 _, [$0];", {signal});
  }
}

void HopperEmitter::EmitPtx(const ir::AwaitSignal& wait) {
  Ptx("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1; @!done bra again; "
      "}",
      {SharedAddress(wait.signal), builder().CreateAnd(Word(wait.phase), 1)});
}

void HopperEmitter::EmitPtx(const ir::BulkLoad& load) {
  llvm::IRBuilder<>& b = builder();
  std::vector<Value*> operands = {SharedAddress(load.to), Base(load.map)};
  for (const Index& coordinate : load.corner) operands.push_back(Word(coordinate));
  operands.push_back(SharedAddress(load.signal));
  const bool shared = load.sharers != 1;
  if (shared)
    operands.push_back(
        b.CreateTrunc(b.CreateShl(Word(load.sharers), Word(load.first_sharer)), b.getInt16Ty()));
  const size_t rank = load.corner.size();
  Ptx(fmt::format("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes{} [$0], [$1, "
                  "{{{}}}], [${}]{};",
                  rank, shared ? ".multicast::cluster" : "", Numbered(2, rank), rank + 2,
                  shared ? ", " + Numbered(rank + 3, 1) : ""),
      std::move(operands));
}

void HopperEmitter::EmitPtx(const ir::BulkStore& store) {
  std::vector<Value*> operands = {SharedAddress(store.from), Base(store.map)};
  for (const Index& coordinate : store.corner) operands.push_back(Word(coordinate));
  Ptx(fmt::format("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group [$1, {{{}}}], [$0];",
                  store.corner.size(), Numbered(2, store.corner.size())),
      std::move(operands));
}

// In units of 16 bytes: the address in bits 0-13, the distance between panels in 16-29, and that between
// groups of eight rows in 32-45. Bits 62-63 are 1, 2 or 3 for rows of 128, 64 or 32 bytes.
Value* HopperEmitter::Descriptor(const ir::SharedMatrix& matrix) {
  llvm::IRBuilder<>& b = builder();
  const ir::Buffer& buffer = function().buffers[matrix.start.buffer];
  const auto row_bytes = static_cast<uint64_t>(buffer.swizzle_bytes);
  const uint64_t high = kSwizzleRows * row_bytes / 16 | uint64_t{8U - std::countr_zero(row_bytes)} << 30;
  const Index& offset = matrix.start.offset;
  Value* start =
      b.CreateAnd(b.CreateLShr(SharedAddress({matrix.start.buffer, offset - offset.constant()}), 4), 0x3FFF);
  Value* low = b.CreateAdd(start, b.getInt32(offset.constant() * Bytes(buffer.type) / 16 +
                                             ((matrix.transposed ? matrix.panel_bytes / 16 : 1) << 16)));
  return b.CreateOr(b.CreateZExt(low, b.getInt64Ty()), high << 32);
}

void HopperEmitter::EmitPtx(const ir::MultiplyTiles& multiply) {
  const size_t sums = multiply.sums.size();
  std::vector<Value*> operands = {Descriptor(multiply.b)};
  for (const ir::Register word : multiply.held_a) operands.push_back(Read(word));
  const bool held = operands.size() > 1;
  if (!held) operands.push_back(Descriptor(multiply.a));
  // The sums that it ignores need no values.
  for (size_t i = 0; i < sums && !multiply.adds; ++i)
    Write(multiply.sums[i], llvm::PoisonValue::get(builder().getFloatTy()));
  Ptx(fmt::format(
          "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {{{2}}}, {3}, ${4}, {5:d}, 1, 1, {6}{7:d};",
          2 * sums, Name(function().buffers[multiply.b.start.buffer].type), Numbered(0, sums),
          held ? "{" + Numbered(sums + 1, 4) + "}" : Numbered(sums + 1, 1), sums, multiply.adds,
          held ? "" : fmt::format("{:d}, ", multiply.a.transposed), multiply.b.transposed),
      std::move(operands), multiply.sums);
}

}  // namespace hone
