// Finds the parts of a model's graph that built-in kernels compute.
#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "results/extract/collector.h"
#include "search_spaces/error.h"

namespace hone {
namespace {

using model::Node;
using model::Shape;
using model::Value;
using Nodes = std::vector<const Node*>;
using Ops = std::set<std::string_view>;

double Attribute(const Node& node, const std::string& name, double otherwise, size_t index = 0) {
  const auto found = node.numbers.find(name);
  return found != node.numbers.end() && index < found->second.size() ? found->second[index] : otherwise;
}

class Matcher {
 public:
  Matcher(const model::Model& model, Collector& collector) : model_(model), collector_(collector) {
    for (const Node& node : model.nodes) {
      for (const std::string& name : std::set(node.inputs.begin(), node.inputs.end()))
        readers_[name].push_back(&node);
      writers_[node.outputs[0]] = &node;
    }
  }

  // Larger patterns come before those of their parts.
  void Run() {
    for (const auto match :
         {&Matcher::Attention, &Matcher::Norm, &Matcher::MatrixProduct, &Matcher::Single}) {
      for (const Node& node : model_.nodes) {
        try {
          if (!taken_.contains(&node)) (this->*match)(node);
        } catch (const Error& error) {
          reasons_[&node] = error.what();
        }
      }
    }
    const Ops moves_nothing = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"};
    for (const Node& node : model_.nodes) {
      if (taken_.contains(&node) || moves_nothing.contains(node.op)) continue;
      collector_.LeaveOut(reasons_.contains(&node) ? fmt::format("{} ({})", node.op, reasons_[&node])
                                                   : node.op);
    }
  }

 private:
  const Value& Input(const Node& node, size_t i) const {
    if (i >= node.inputs.size() || !model_.values.contains(node.inputs[i])) Fail("an input is missing");
    return model_.values.at(node.inputs[i]);
  }
  const Value& Output(const Node& node) const { return model_.values.at(node.outputs[0]); }

  static const Shape& ShapeOf(const Value& value) {
    if (!value.shape || value.shape->empty()) Fail("its shape is not known");
    return *value.shape;
  }

  // The node that reads this one's result, if it is one of `ops`; with `alone`, only if nothing else does.
  const Node* Next(const Node* node, const Ops& ops, bool alone = true) {
    if (node == nullptr) return nullptr;
    const Nodes& readers = readers_[node->outputs[0]];
    if (alone && (readers.size() != 1 || Output(*node).is_output)) return nullptr;
    const auto found = std::ranges::find_if(
        readers, [&](const Node* one) { return ops.contains(one->op) && !taken_.contains(one); });
    return found != readers.end() ? *found : nullptr;
  }

  // The node that writes an input, if it is one of `ops`.
  const Node* Before(const Node* node, size_t input, const Ops& ops) {
    const Node* writer =
        node != nullptr && input < node->inputs.size() ? writers_[node->inputs[input]] : nullptr;
    return writer != nullptr && ops.contains(writer->op) && !taken_.contains(writer) ? writer : nullptr;
  }

  // Appends a node for each step, if all follow.
  bool Follow(Nodes& nodes, const std::vector<Ops>& steps) {
    Nodes longer = nodes;
    for (const Ops& ops : steps) longer.push_back(Next(longer.back(), ops, /*alone=*/false));
    if (longer.back() != nullptr) nodes = longer;
    return longer.back() != nullptr;
  }

  // Its constant operand, if that has so many elements.
  const Value* ConstantOf(const Node* node, int64_t elements) const {
    for (size_t i = 0; node != nullptr && i < node->inputs.size(); ++i) {
      const Value& value = Input(*node, i);
      if (value.constant && value.shape && Product(*value.shape) == elements) return &value;
    }
    return nullptr;
  }

  void Take(const Nodes& nodes, const std::string& workload, const Value& operand) {
    if (operand.type.empty()) Fail("its type");
    collector_.Add(workload, workload.starts_with("linear_i8") ? "" : operand.type);
    taken_.insert(nodes.begin(), nodes.end());
  }

  static bool OverLastAxis(const Node& node, const Shape& shape, double otherwise) {
    const double axis = Attribute(node, "axis", otherwise);
    return axis == -1 || axis == static_cast<double>(shape.size() - 1);
  }

  // The transpose, through any scaling, that brings an operand's heads to the front.
  bool SplitsHeads(const Node* product, size_t input, Nodes& nodes) {
    const Node* scale = Before(product, input, {"Mul", "Div"});
    const Node* transpose = ConstantOf(scale, 1) != nullptr ? Before(scale, 0, {"Transpose"})
                                                            : Before(product, input, {"Transpose"});
    nodes.insert(nodes.end(), {scale, transpose});
    return transpose != nullptr && Attribute(*transpose, "perm", 0, 1) == 2;
  }

  void Attention(const Node& softmax) {
    const Node* weighting = softmax.op == "Softmax" ? Next(&softmax, {"MatMul"}) : nullptr;
    if (weighting == nullptr || !OverLastAxis(softmax, ShapeOf(Input(softmax, 0)), -1)) return;
    const Node* masking = Before(&softmax, 0, {"Add"});
    const Node* last = masking != nullptr ? masking : &softmax;
    const Node* scale = Before(last, 0, {"Mul", "Div"});
    const Node* scores = Before(ConstantOf(scale, 1) != nullptr ? scale : last, 0, {"MatMul"});
    if (scores == nullptr) return;
    const Shape& q = ShapeOf(Input(*scores, 0));
    const Shape& v = ShapeOf(Input(*weighting, 1));
    if (q.size() < 2 || q.size() != v.size() || q.back() != v.back() || Product(q, 2) != Product(v, 2))
      return;
    const int64_t keys = v[v.size() - 2];
    const Nodes core = {scores, scale, masking, &softmax, weighting};

    Nodes whole = core;
    whole.push_back(Next(weighting, {"Transpose"}));
    const bool masks_keys = masking == nullptr || (ShapeOf(Input(*masking, 1)).back() == keys &&
                                                   Product(ShapeOf(Input(*masking, 1)), 1) <= q[0]);
    if (q.size() == 4 && masks_keys && whole.back() != nullptr && SplitsHeads(scores, 0, whole) &&
        SplitsHeads(scores, 1, whole) && SplitsHeads(weighting, 1, whole)) {
      Take(whole, fmt::format("multi_head_attention B={} L={} S={} H={} D={}", q[0], q[2], keys, q[1], q[3]),
           Output(softmax));
    } else if (masking == nullptr) {
      Take(core, fmt::format("attention B={} L={} S={} D={}", Product(q, 2), q[q.size() - 2], keys, q.back()),
           Output(softmax));
    }
  }

  void Norm(const Node& first) {
    Nodes nodes = {&first};
    const bool centres = first.op == "LayerNormalization" || first.op == "ReduceMean";
    double epsilon = Attribute(first, "epsilon", 1e-5);
    if (first.op == "ReduceMean" || first.op == "Pow") {
      if (centres && !Follow(nodes, {{"Sub"}, {"Pow", "Mul"}})) return;
      const size_t mean = nodes.size();
      if (!Follow(nodes, {{"ReduceMean"}, {"Add"}, {"Sqrt"}, {"Div", "Reciprocal"}, {"Mul"}})) return;
      const Value* added = ConstantOf(nodes[mean + 1], 1);
      if (added == nullptr || Product(ShapeOf(Output(*nodes[mean]))) != Product(ShapeOf(Input(first, 0)), 1))
        return;
      if (added->numbers) epsilon = added->numbers->at(0);
      const Node* last = Next(nodes.back(), {centres ? "Add" : "Mul"});
      if (ConstantOf(last, ShapeOf(Input(first, 0)).back()) != nullptr) nodes.push_back(last);
    } else if (!centres && first.op != "RMSNormalization" && first.op != "SimplifiedLayerNormalization") {
      return;
    } else if (!OverLastAxis(first, ShapeOf(Input(first, 0)), -1)) {
      Fail("not over the last axis");
    }
    const Value& x = Input(first, 0);
    const Node* skip = centres ? Before(&first, 0, {"Add"}) : nullptr;
    const auto inside = [&](const Node* reader) { return std::ranges::count(nodes, reader) > 0; };
    const bool adds = skip != nullptr && !x.is_output && Input(*skip, 0).shape == x.shape &&
                      Input(*skip, 1).shape == x.shape &&
                      std::ranges::all_of(readers_[first.inputs[0]], inside);
    if (adds) nodes.push_back(skip);
    std::string text =
        fmt::format("{} M={} N={}", adds ? "add_layer_norm" : (centres ? "layer_norm" : "rms_norm"),
                    Product(ShapeOf(x), 1), ShapeOf(x).back());
    if (static_cast<float>(epsilon) != 1e-5F) text += fmt::format(" epsilon={}", static_cast<float>(epsilon));
    Take(nodes, text, x);
  }

  bool FollowGelu(Nodes& nodes) {
    const Node* gelu = Next(nodes.back(), {"Gelu"});
    if (gelu != nullptr) {
      nodes.push_back(gelu);
      return true;
    }
    const Nodes readers = readers_[nodes.back()->outputs[0]];
    for (const Node* scale : readers) {
      Nodes chain = {scale};
      if (readers.size() != 2 || ConstantOf(scale, 1) == nullptr ||
          !Follow(chain, {{"Erf"}, {"Add"}, {"Mul"}}))
        continue;
      if (const Node* half = Next(chain.back(), {"Mul"});
          ConstantOf(half, 1) != nullptr || std::ranges::count(readers, half) > 0)
        chain.push_back(half);
      nodes.insert(nodes.end(), chain.begin(), chain.end());
      nodes.insert(nodes.end(), readers.begin(), readers.end());
      return true;
    }
    return false;
  }

  void MatrixProduct(const Node& node) {
    if (node.op != "MatMul" && node.op != "Gemm" && node.op != "MatMulInteger") return;
    Shape left = ShapeOf(Input(node, 0));
    Shape right = ShapeOf(Input(node, 1));
    if (Attribute(node, "transA", 0) != 0) std::ranges::reverse(left);
    if (Attribute(node, "transB", 0) != 0) std::ranges::reverse(right);
    std::string text = MatmulWorkload(left, right, Input(node, 1).constant);
    Nodes nodes = {&node};
    const std::string linear = "linear";
    if (node.op == "MatMulInteger") {
      if (!text.starts_with(linear)) Fail("its weights are not constant");
      text.insert(linear.size(), "_i8");
    } else if (text.starts_with(linear)) {
      if (const Node* bias = Next(&node, {"Add"}); ConstantOf(bias, right.back()) != nullptr)
        nodes.push_back(bias);
      if (FollowGelu(nodes)) text.insert(linear.size(), "_gelu");
    }
    Take(nodes, text, Input(node, 0));
  }

  std::string Windowed(const Node& node) const {
    const Shape& x = ShapeOf(Input(node, 0));
    const Shape& y = ShapeOf(Output(node));
    if ((x.size() != 3 && x.size() != 4) || y.size() != x.size()) Fail("neither one nor two dimensions");
    const bool pools = node.op == "MaxPool";
    const auto whole = [&](const char* name, double otherwise, size_t index) {
      return static_cast<int64_t>(std::clamp(Attribute(node, name, otherwise, index), -1e9, 1e9));
    };
    Window window{x[0], whole("group", 1, 0), x[1], pools ? 0 : y[1], {1, 1}, {1, 1}, {1, 1}, {1, 1}};
    for (size_t i = 0; i + 2 < x.size(); ++i) {
      const size_t axis = i + 4 - x.size();
      window.input[axis] = x[i + 2];
      window.output[axis] = y[i + 2];
      window.taps[axis] = pools ? whole("kernel_shape", 1, i) : ShapeOf(Input(node, 1)).at(i + 2);
      window.stride[axis] = whole("strides", 1, i);
      window.padding[axis] = whole("pads", 0, i);
      window.dilated |= whole("dilations", 1, i) != 1;
    }
    return WindowWorkload(window);
  }

  void Single(const Node& node) {
    if (node.op == "Conv" || node.op == "MaxPool") return Take({&node}, Windowed(node), Input(node, 0));
    if (node.op != "Softmax" && node.op != "Transpose") return;
    const Shape& shape = ShapeOf(Input(node, 0));
    if (node.op == "Transpose" && (shape.size() != 2 || Attribute(node, "perm", 1) != 1)) return;
    if (!OverLastAxis(node, shape, -1)) Fail("not over the last axis");
    Take({&node},
         fmt::format("{} M={} N={}", node.op == "Softmax" ? "softmax" : "transpose", Product(shape, 1),
                     shape.back()),
         Input(node, 0));
  }

  const model::Model& model_;
  Collector& collector_;
  std::map<std::string, Nodes> readers_;
  std::map<std::string, const Node*> writers_;
  std::set<const Node*> taken_;
  std::map<const Node*, std::string> reasons_;
};

}  // namespace

void CollectModel(const model::Model& model, Collector& collector) { Matcher(model, collector).Run(); }

}  // namespace hone
