// Reads an ONNX file, and infers its shapes node by node, folding the constants that they depend on in
// between.
#include <onnx/onnx_pb.h>
#include <onnx/shape_inference/implementation.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <set>

#include "results/plugins/onnx/folding.h"

namespace hone::model {
namespace {

using Proto = onnx::TensorProto;

// Nodes are put in the forms of this version, which every onnx library from 1.12 on knows.
constexpr int64_t kNewestOpset = 17;

std::string TypeName(int type) {
  static const std::map<int, std::string> names = {
      {Proto::FLOAT, "f32"}, {Proto::DOUBLE, "f64"}, {Proto::FLOAT16, "f16"}, {Proto::BFLOAT16, "bf16"},
      {Proto::INT8, "i8"},   {Proto::UINT8, "u8"},   {Proto::INT32, "i32"}};
  return names.contains(type) ? names.at(type) : "";
}

// More than kMostFolded for any that is large or bad.
int64_t SmallCount(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape)
    count = size < 0 || size > kMostFolded ? kMostFolded + 1 : std::min(count * size, kMostFolded + 1);
  return count;
}

template <typename Element, typename Field>
std::vector<double> ElementsOf(const Proto& tensor, const Field& field) {
  std::vector<Element> elements(tensor.raw_data().size() / sizeof(Element));
  if (elements.empty()) return {field.begin(), field.end()};
  std::memcpy(elements.data(), tensor.raw_data().data(), elements.size() * sizeof(Element));
  return {elements.begin(), elements.end()};
}

std::optional<std::vector<double>> NumbersOf(const Proto& tensor) {
  const int64_t count = SmallCount({tensor.dims().begin(), tensor.dims().end()});
  if (count > kMostFolded) return std::nullopt;
  std::vector<double> numbers;
  if (tensor.data_type() == Proto::INT64) numbers = ElementsOf<int64_t>(tensor, tensor.int64_data());
  if (tensor.data_type() == Proto::INT32) numbers = ElementsOf<int32_t>(tensor, tensor.int32_data());
  if (tensor.data_type() == Proto::FLOAT) numbers = ElementsOf<float>(tensor, tensor.float_data());
  return std::ssize(numbers) == count ? std::optional(numbers) : std::nullopt;
}

int64_t Whole(double number) { return static_cast<int64_t>(std::clamp(number, -0x1p62, 0x1p62)); }

class GraphReader {
 public:
  GraphReader(const onnx::ModelProto& file, Model& model) : file_(file), model_(model) {}

  void Read(const std::map<std::string, int64_t>& sizes) {
    const onnx::GraphProto& graph = file_.graph();
    for (const Proto& tensor : graph.initializer()) AddConstant(tensor.name(), tensor);
    FixInputs(sizes);
    for (const onnx::ValueInfoProto& stated : graph.value_info()) stated_[stated.name()] = &stated.type();
    for (const onnx::NodeProto& node : graph.node()) AddNode(node);
    for (const onnx::ValueInfoProto& output : graph.output()) model_.values[output.name()].is_output = true;
  }

 private:
  void AddConstant(const std::string& name, const Proto& tensor) {
    types_[name] = tensor.data_type();
    model_.values[name] = {TypeName(tensor.data_type()), Shape(tensor.dims().begin(), tensor.dims().end()),
                           true, false, NumbersOf(tensor)};
  }

  void SetType(const std::string& name, const onnx::TypeProto& type) {
    const onnx::TypeProto::Tensor& tensor = type.tensor_type();
    Shape shape;
    for (const auto& size : tensor.shape().dim())
      shape.push_back(size.has_dim_value() ? size.dim_value() : -1);
    types_[name] = tensor.elem_type();
    model_.values[name].type = TypeName(tensor.elem_type());
    if (tensor.has_shape() && std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }))
      model_.values[name].shape = shape;
  }

  void FixInputs(const std::map<std::string, int64_t>& sizes) {
    std::set<std::string> dynamic;
    for (onnx::ValueInfoProto input : file_.graph().input()) {
      if (model_.values.contains(input.name())) continue;
      int axis = 0;
      for (auto& size : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        const std::string name =
            size.dim_param().empty() ? input.name() + ":" + std::to_string(axis) : size.dim_param();
        ++axis;
        if (size.has_dim_value() && size.dim_value() >= 0) continue;
        dynamic.insert(name);
        if (sizes.contains(name)) size.set_dim_value(sizes.at(name));
      }
      SetType(input.name(), input.type());
    }
    std::string all;
    for (const std::string& name : dynamic)
      all += " " + name + "=" + (sizes.contains(name) ? std::to_string(sizes.at(name)) : "N");
    for (const auto& [name, size] : sizes) {
      if (!dynamic.contains(name))
        throw std::runtime_error("it has no dynamic size '" + name + "'; it has" +
                                 (all.empty() ? " none" : all));
    }
    if (dynamic.size() != sizes.size()) throw std::runtime_error("give its dynamic sizes:" + all);
  }

  static Node Describe(const onnx::NodeProto& proto) {
    Node node{proto.op_type(),
              {proto.input().begin(), proto.input().end()},
              {proto.output().begin(), proto.output().end()}};
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      std::vector<double>& numbers = node.numbers[attribute.name()];
      numbers.assign(attribute.ints().begin(), attribute.ints().end());
      numbers.insert(numbers.end(), attribute.floats().begin(), attribute.floats().end());
      if (attribute.type() == onnx::AttributeProto::INT) numbers = {static_cast<double>(attribute.i())};
      if (attribute.type() == onnx::AttributeProto::FLOAT) numbers = {attribute.f()};
      if (attribute.has_t()) numbers = NumbersOf(attribute.t()).value_or(numbers);
    }
    return node;
  }

  // Later versions have reductions take their axes as an input.
  onnx::NodeProto InOlderForm(onnx::NodeProto node) const {
    static const std::set<std::string> like_first_input = {"Gelu",
                                                           "FastGelu",
                                                           "BiasGelu",
                                                           "QuickGelu",
                                                           "Mish",
                                                           "RMSNormalization",
                                                           "SimplifiedLayerNormalization",
                                                           "LayerNormalization",
                                                           "SkipLayerNormalization",
                                                           "GroupNormalization",
                                                           "RotaryEmbedding"};
    if (like_first_input.contains(node.op_type()) && node.input_size() > 0 && node.output_size() > 0) {
      onnx::NodeProto copy;
      copy.set_op_type("Identity");
      copy.add_input(node.input(0));
      copy.add_output(node.output(0));
      return copy;
    }
    if (node.op_type().starts_with("Reduce") && node.op_type() != "ReduceSum" && node.input_size() == 2) {
      onnx::AttributeProto& axes = *node.add_attribute();
      axes.set_name("axes");
      axes.set_type(onnx::AttributeProto::INTS);
      for (const double axis : model_.values[node.input(1)].numbers.value_or(std::vector<double>()))
        axes.add_ints(Whole(axis));
      node.mutable_input()->RemoveLast();
    }
    return node;
  }

  void Declare(const std::string& name, onnx::GraphProto& graph) {
    const Value& value = model_.values[name];
    const int type = types_[name];
    if (value.numbers && (type == Proto::INT64 || type == Proto::INT32 || type == Proto::FLOAT)) {
      Proto& tensor = *graph.add_initializer();
      tensor.set_name(name);
      tensor.set_data_type(type);
      for (const int64_t size : *value.shape) tensor.add_dims(size);
      for (const double number : *value.numbers) {
        if (type == Proto::INT64) tensor.add_int64_data(Whole(number));
        if (type == Proto::INT32) tensor.add_int32_data(static_cast<int32_t>(Whole(number)));
        if (type == Proto::FLOAT) tensor.add_float_data(static_cast<float>(number));
      }
    }
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(name);
    onnx::TypeProto::Tensor& tensor = *input.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(type);
    tensor.mutable_shape();
    for (const int64_t size : *value.shape) tensor.mutable_shape()->add_dim()->set_dim_value(size);
  }

  void InferShapes(const onnx::NodeProto& node) try {
    onnx::ModelProto alone;
    alone.set_ir_version(8);
    for (const onnx::OperatorSetIdProto& opset : file_.opset_import()) {
      *alone.add_opset_import() = opset;
      alone.mutable_opset_import()->rbegin()->set_version(std::min(opset.version(), kNewestOpset));
    }
    const onnx::NodeProto& older = *alone.mutable_graph()->add_node() = InOlderForm(node);
    for (const std::string& name : std::set(older.input().begin(), older.input().end())) {
      if (!name.empty() && !model_.values[name].shape) return;
      if (!name.empty()) Declare(name, *alone.mutable_graph());
    }
    onnx::shape_inference::InferShapes(alone);
    for (const onnx::ValueInfoProto& output : alone.graph().value_info())
      SetType(output.name(), output.type());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its outputs then have no shape, which is
                                     // reported.
  }

  void AddNode(const onnx::NodeProto& proto) {
    Node node = Describe(proto);
    if (node.outputs.empty()) return;
    if (node.op == "Constant" && proto.attribute_size() == 1 && proto.attribute(0).has_t())
      return AddConstant(node.outputs[0], proto.attribute(0).t());
    for (const std::string& name : node.outputs) {
      if (stated_.contains(name)) SetType(name, *stated_[name]);
    }
    InferShapes(proto);
    std::vector<const Value*> inputs;
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? nullptr : &model_.values[name]);
    // A subgraph may read anything.
    const bool nests =
        std::ranges::any_of(proto.attribute(), [](const auto& attribute) { return attribute.has_g(); });
    const bool constant = node.op == "Shape" || (!nests && std::ranges::all_of(inputs, [](const Value* one) {
                            return one == nullptr || one->constant;
                          }));
    for (const std::string& name : node.outputs) model_.values[name].constant = constant;
    if (!constant) return model_.nodes.push_back(std::move(node));

    Value& first = model_.values[node.outputs[0]];
    if (!first.shape) return;
    first.numbers = node.op == "Constant" && !node.numbers.empty()
                        ? node.numbers.begin()->second
                        : Fold(node, inputs, SmallCount(*first.shape));
    const int type = types_[node.outputs[0]];
    if (first.numbers && (type == Proto::INT64 || type == Proto::INT32))
      std::ranges::transform(*first.numbers, first.numbers->begin(),
                             [](double number) { return std::trunc(number); });
  }

  const onnx::ModelProto& file_;
  Model& model_;
  std::map<std::string, int> types_;
  std::map<std::string, const onnx::TypeProto*> stated_;
};

}  // namespace
}  // namespace hone::model

void hone_read_onnx(const std::string& path, const std::map<std::string, int64_t>& sizes,
                    hone::model::Model& model) try {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw std::system_error(errno, std::generic_category());
  onnx::ModelProto file;
  if (!file.ParseFromIstream(&stream) || !file.has_graph())
    throw std::runtime_error("it is not an ONNX model, or is cut short");
  hone::model::GraphReader(file, model).Read(sizes);
} catch (const std::exception& error) {
  model.error = error.what();
}
