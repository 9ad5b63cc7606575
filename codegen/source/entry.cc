#include "codegen/source/entry.h"

#include <llvm/IR/Module.h>

#include "codegen/llvm/launcher.h"
#include "codegen/source/cleanup.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

using Builder = llvm::IRBuilder<>;

llvm::Function* Begin(llvm::Module& module, const char* name, size_t parameters, Builder& b) {
  if (module.getNamedValue(name) != nullptr) Fail("the name {} is hone's own", name);
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(b.getVoidTy(), std::vector<llvm::Type*>(parameters, b.getPtrTy()), false),
      llvm::GlobalValue::ExternalLinkage, name, module);
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function));
  b.SetInsertPoint(b.CreateRetVoid());
  return function;
}

llvm::Value* PointerAt(Builder& b, llvm::Value* array, int64_t i) {
  return b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), array, i));
}

// Where the entry finds each argument.
std::vector<llvm::Value*> Addresses(Builder& b, llvm::Function& entry, const Problem& problem) {
  const std::vector<int64_t> offsets = ConstantOffsets(problem);
  std::vector<llvm::Value*> addresses;
  for (int i = 0, given = 0; i < Count(problem.arguments); ++i) {
    addresses.push_back(problem.arguments[i].tensor.role == Role::kConstant
                            ? b.CreateConstGEP1_64(b.getInt8Ty(), entry.getArg(1), offsets[i])
                            : PointerAt(b, entry.getArg(0), given++));
  }
  return addresses;
}

std::vector<const Tensor*> Passed(const Problem& problem, size_t parameters) {
  std::vector<const Tensor*> tensors;
  for (const ProblemArgument& argument : problem.arguments) {
    if (argument.passed) tensors.push_back(&argument.tensor);
  }
  if (tensors.size() != parameters)
    Fail("{} has {} parameters, but the problem passes {} Arguments", problem.kernel, parameters,
         tensors.size());
  return tensors;
}

[[noreturn]] void FailMismatch(const Problem& problem, const Tensor& tensor, std::string_view taken) {
  Fail("'{}' is a {} of {}, but {} takes {} there", tensor.name, tensor.IsScalar() ? "Scalar" : "Vector",
       tensor.TypeText(), problem.kernel, taken);
}

llvm::Type* ValueType(const llvm::Argument& parameter) {
  return parameter.hasByValAttr() ? parameter.getParamByValType() : parameter.getType();
}

void CheckParameter(const Problem& problem, const Tensor& tensor, const llvm::Argument& parameter) {
  llvm::Type* type = ValueType(parameter);
  bool fits = type->isPointerTy() != tensor.IsScalar();
  if (fits && tensor.IsScalar()) {
    fits = static_cast<int64_t>(parameter.getParent()->getDataLayout().getTypeAllocSize(type)) ==
               tensor.SizeBytes() &&
           (!tensor.shape.empty() || type->isAggregateType() ||
            type->isFloatingPointTy() == IsFloat(tensor.type));
  }
  if (fits) return;
  std::string text;
  llvm::raw_string_ostream(text) << *type;
  FailMismatch(problem, tensor, type->isPointerTy() ? "a pointer" : "a scalar " + text);
}

llvm::Value* PlainValue(Builder& b, const Problem& problem, const Tensor& tensor, llvm::Value* address,
                        const llvm::Argument& parameter) {
  llvm::Type* type = parameter.getType();
  // An integer may be widened, as a call in C would.
  if (type->isIntegerTy() && tensor.shape.empty() && !IsFloat(tensor.type) &&
      type->getIntegerBitWidth() > 8U * Bytes(tensor.type))
    return b.CreateIntCast(b.CreateLoad(b.getIntNTy(8 * Bytes(tensor.type)), address), type,
                           Traits(tensor.type).lowest < 0);
  CheckParameter(problem, tensor, parameter);
  if (!tensor.IsScalar()) return b.CreatePointerBitCastOrAddrSpaceCast(address, type);
  return parameter.hasByValAttr() ? address : b.CreateAlignedLoad(type, address, llvm::Align());
}

void AppendMemref(Builder& b, const Problem& problem, const Tensor& tensor, llvm::Value* address,
                  plugin::Operand memref, std::vector<llvm::Value*>& values) {
  const std::optional<ScalarType> type = TypeOfMlir(memref.element);
  std::vector<int64_t>& shape = memref.shape;
  // One dynamic size takes what the others leave.
  int64_t known = 1;
  for (const int64_t size : shape) known = CheckedMultiply(known, size < 0 ? 1 : size);
  if (const auto open = std::ranges::find_if(shape, [](int64_t size) { return size < 0; });
      open != shape.end() && known > 0)
    known *= * open = tensor.Elements() / known;
  if (tensor.IsScalar() || !type || Bytes(*type) != Bytes(tensor.type) ||
      IsFloat(*type) != IsFloat(tensor.type) || known != tensor.Elements() ||
      std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    FailMismatch(problem, tensor,
                 fmt::format("a memref of {} {}, with at most one dynamic size,", known, memref.element));
  values.insert(values.end(), {address, address, b.getInt64(0)});
  for (const int64_t size : shape) values.push_back(b.getInt64(size));
  for (const int64_t size : shape) values.push_back(b.getInt64(known /= std::max<int64_t>(size, 1)));
}

}  // namespace

std::vector<int64_t> ConstantOffsets(const Problem& problem) {
  std::vector<int64_t> offsets = {0};
  for (const ProblemArgument& argument : problem.arguments) {
    const int64_t bytes = argument.tensor.role == Role::kConstant ? argument.tensor.SizeBytes() : 0;
    offsets.push_back(offsets.back() + RoundUp(bytes, kBufferAlignment));
  }
  offsets.back() = std::max(offsets.back(), kBufferAlignment);
  return offsets;
}

std::optional<ScalarType> TypeOfMlir(std::string_view name) {
  if (name == "index" || name == "i64") return ScalarType::kI64;
  if (name == "i16") return ScalarType::kI16;
  return name == "i1" ? ScalarType::kBool : ParseScalarType(name);
}

void AddCallingEntry(llvm::Function& kernel, const Problem& problem,
                     const std::vector<plugin::Operand>* mlir) {
  Passed(problem, mlir != nullptr ? mlir->size() : kernel.arg_size());
  Builder b(kernel.getContext());
  const std::vector<llvm::Value*> addresses =
      Addresses(b, *Begin(*kernel.getParent(), kEntryName, 3, b), problem);
  std::vector<llvm::Value*> values;
  llvm::Value* result = nullptr;
  for (size_t i = 0, position = 0; i < addresses.size(); ++i) {
    const Tensor& tensor = problem.arguments[i].tensor;
    if (!problem.arguments[i].passed) {
      if (tensor.IsResult()) result = addresses[i];
      continue;
    }
    const plugin::Operand* operand = mlir != nullptr ? &(*mlir)[position++] : nullptr;
    if (operand != nullptr && operand->is_memref) {
      AppendMemref(b, problem, tensor, addresses[i], *operand, values);
    } else if (operand != nullptr && operand->element.starts_with("memref")) {
      FailMismatch(problem, tensor, "a " + operand->element + ", which is not dense,");
    } else {
      values.push_back(PlainValue(b, problem, tensor, addresses[i], *kernel.getArg(values.size())));
    }
  }
  llvm::CallInst* call = b.CreateCall(&kernel, values);
  call->setCallingConv(kernel.getCallingConv());
  call->setIsNoInline();
  if (result != nullptr) b.CreateStore(call, result);
  KeepFloatMode(*call->getFunction());
}

void AddLaunchingEntry(llvm::Module& module, const Problem& problem, const LaunchShape& shape) {
  Builder b(module.getContext());
  llvm::Function* entry = Begin(module, kEntryName, 4, b);
  const std::vector<llvm::Value*> addresses = Addresses(b, *entry, problem);
  std::vector<llvm::Value*> parameters;
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (!problem.arguments[i].passed) continue;
    const bool scalar = problem.arguments[i].tensor.IsScalar();
    parameters.push_back(scalar ? addresses[i] : b.CreateAlloca(b.getPtrTy()));
    if (!scalar) b.CreateStore(addresses[i], parameters.back());
  }
  EmitPackedLaunch(b, entry->getArg(3), 0, ConstantShape(b, shape), parameters);
}

void AddPrepare(llvm::Module& module, const Problem& problem, bool to_variables) {
  Builder b(module.getContext());
  llvm::Function* prepare = Begin(module, kPrepareName, 3, b);
  StartUp(b, module);
  const std::vector<int64_t> offsets = ConstantOffsets(problem);
  for (int i = 0, given = 0; i < Count(problem.arguments); ++i) {
    const Tensor& tensor = problem.arguments[i].tensor;
    if (tensor.role != Role::kConstant) continue;
    llvm::Value* input = PointerAt(b, prepare->getArg(0), given++);
    b.CreateMemCpy(b.CreateConstGEP1_64(b.getInt8Ty(), prepare->getArg(1), offsets[i]), {}, input, {},
                   tensor.SizeBytes());
    if (!to_variables) continue;
    llvm::GlobalVariable* variable = module.getNamedGlobal(tensor.name);
    if (variable == nullptr || variable->isDeclaration() || variable->isConstant() ||
        static_cast<int64_t>(module.getDataLayout().getTypeAllocSize(variable->getValueType())) <
            tensor.SizeBytes())
      Fail("the source has no variable '{}' that is not const and holds {} bytes", tensor.name,
           tensor.SizeBytes());
    b.CreateMemCpy(variable, {}, input, {}, tensor.SizeBytes());
  }
  KeepFloatMode(*prepare);
}

void CheckParameters(const Problem& problem, const std::vector<int64_t>& bytes) {
  for (const auto [tensor, size] : llvm::zip(Passed(problem, bytes.size()), bytes)) {
    if (size != (tensor->IsScalar() ? tensor->SizeBytes() : 8))
      FailMismatch(problem, *tensor, fmt::format("{} bytes", size));
  }
}

void CheckParameters(const Problem& problem, const llvm::Function& kernel) {
  for (const auto [tensor, parameter] : llvm::zip(Passed(problem, kernel.arg_size()), kernel.args()))
    CheckParameter(problem, *tensor, parameter);
}

}  // namespace hone
