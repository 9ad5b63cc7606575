

#include <oneapi/dnnl/dnnl.hpp>

#include "benchmarks/peers/peer.h"

// Declared here because not every compiler ships omp.h.
extern "C" void omp_set_num_threads(int threads);  // NOLINT(readability-identifier-naming)

namespace hone {
namespace {

using dnnl::memory;
using Dims = memory::dims;
using Tag = memory::format_tag;
using Arguments = std::unordered_map<int, memory>;

constexpr auto kInference = dnnl::prop_kind::forward_inference;

// A list of primitives, with their arguments bound.
class Pipeline {
 public:
  Pipeline(const Workload& workload, const Tensors& tensors) : workload_(workload), tensors_(tensors) {}

  std::function<void()> Build() {
    const std::string& name = workload_.spec.kernel;
    if (name == "matmul" || name == "batch_matmul" || name == "linear_i8") Product(false, false);
    if (name == "linear" || name == "linear_gelu") Product(true, name == "linear_gelu");
    if (name == "conv2d" || name == "depthwise_conv2d") Convolution(name != "conv2d");
    if (name == "softmax") Softmax(Plain(0), Plain(1));
    if (name == "layer_norm") LayerNorm();
    if (name == "transpose") Transpose();
    if (name == "attention" && Setting("causal", 0) == 0) Attention();
    if (steps_.empty()) return {};
    return [steps = steps_, stream = stream_]() mutable {
      for (const auto& [primitive, arguments] : steps) primitive.execute(stream, arguments);
      stream.wait();
    };
  }

 private:
  const Dims& Shape(int id) const { return workload_.program.tensors[id].shape; }

  int64_t Setting(const std::string& name, int64_t by_default) const {
    const auto found = workload_.spec.settings.find(name);
    return found == workload_.spec.settings.end() ? by_default : std::stoll(found->second);
  }

  memory::data_type Type(int id) const {
    using enum memory::data_type;
    constexpr std::array kTypes = {undef, u8, s8, s32, f16, bf16, f32, f64};
    return kTypes[static_cast<size_t>(workload_.program.tensors[id].type)];
  }

  memory Wrap(int id, const Dims& dims, Tag tag) const {
    return {{dims, Type(id), tag}, engine_, tensors_[id]};
  }
  memory Plain(int id) const {
    return Wrap(id, Shape(id), Shape(id).size() == 3 ? Tag::abc : (Shape(id).size() == 2 ? Tag::ab : Tag::a));
  }
  memory::desc AnyLayout(const memory& like) const {
    return {like.get_desc().get_dims(), like.get_desc().get_data_type(), Tag::any};
  }

  memory Repack(memory source, const memory::desc& layout) {
    memory packed(layout, engine_);
    dnnl::reorder(source, packed).execute(stream_, source, packed);
    stream_.wait();
    return packed;
  }

  void Product(bool biased, bool gelu) {
    const memory a = Plain(0);
    const memory b = Plain(1);
    const memory c = Plain(biased ? 3 : 2);
    const memory bias = biased ? Wrap(2, {1, Shape(2)[0]}, Tag::ab) : memory({}, engine_);
    const bool constant = workload_.program.tensors[1].role == Role::kConstant;
    dnnl::post_ops epilogue;
    if (gelu) epilogue.append_eltwise(dnnl::algorithm::eltwise_gelu_erf, 0, 0);
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(epilogue);
    const dnnl::matmul::primitive_desc plan(engine_, a.get_desc(), constant ? AnyLayout(b) : b.get_desc(),
                                            bias.get_desc(), c.get_desc(), attributes);
    Arguments arguments = {{DNNL_ARG_SRC, a},
                           {DNNL_ARG_WEIGHTS, constant ? Repack(b, plan.weights_desc()) : b},
                           {DNNL_ARG_DST, c}};
    if (biased) arguments[DNNL_ARG_BIAS] = bias;
    steps_.emplace_back(dnnl::matmul(plan), arguments);
  }

  void Convolution(bool depthwise) {
    const auto image = [&](int id) {
      return Wrap(id, {Shape(id)[0], Shape(id)[3], Shape(id)[1], Shape(id)[2]}, Tag::nhwc);
    };
    const memory x = image(0);
    const memory y = image(2);
    const Dims& w = Shape(1);
    const memory weights = depthwise ? Wrap(1, {w[2], 1, 1, w[0], w[1]}, Tag::hwigo)
                                     : Wrap(1, {w[3], w[2], w[0], w[1]}, Tag::hwio);
    const Dims strides(2, Setting("stride", 1));
    const Dims padding(2, Setting("padding", 0));
    const dnnl::convolution_forward::primitive_desc plan(
        engine_, kInference, dnnl::algorithm::convolution_direct, x.get_desc(), AnyLayout(weights),
        y.get_desc(), strides, padding, padding);
    steps_.emplace_back(
        dnnl::convolution_forward(plan),
        Arguments{
            {DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, Repack(weights, plan.weights_desc())}, {DNNL_ARG_DST, y}});
  }

  void Softmax(const memory& x, const memory& y) {
    const dnnl::softmax_forward::primitive_desc plan(engine_, kInference, dnnl::algorithm::softmax_accurate,
                                                     x.get_desc(), y.get_desc(),
                                                     x.get_desc().get_ndims() - 1);
    steps_.emplace_back(dnnl::softmax_forward(plan), Arguments{{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
  }

  void LayerNorm() {
    const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
    const dnnl::layer_normalization_forward::primitive_desc plan(engine_, kInference, Plain(0).get_desc(),
                                                                 Plain(3).get_desc(), 1e-5F, flags);
    steps_.emplace_back(dnnl::layer_normalization_forward(plan), Arguments{{DNNL_ARG_SRC, Plain(0)},
                                                                           {DNNL_ARG_SCALE, Plain(1)},
                                                                           {DNNL_ARG_SHIFT, Plain(2)},
                                                                           {DNNL_ARG_DST, Plain(3)}});
  }

  void Transpose() {
    const memory y = Wrap(1, Shape(0), Tag::ba);
    steps_.emplace_back(dnnl::reorder(Plain(0), y), Arguments{{DNNL_ARG_FROM, Plain(0)}, {DNNL_ARG_TO, y}});
  }

  void Attention() {
    const Dims& keys = Shape(1);
    const memory transposed = Wrap(1, {keys[0], keys[2], keys[1]}, Tag::acb);
    const memory scores({{keys[0], Shape(0)[1], keys[1]}, Type(0), Tag::abc}, engine_);
    const auto multiply = [&](const memory& a, const memory& b, const memory& c, float scale) {
      dnnl::post_ops epilogue;
      if (scale != 1) epilogue.append_eltwise(dnnl::algorithm::eltwise_linear, scale, 0);
      dnnl::primitive_attr attributes;
      attributes.set_post_ops(epilogue);
      steps_.emplace_back(dnnl::matmul({engine_, a.get_desc(), b.get_desc(), c.get_desc(), attributes}),
                          Arguments{{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
    };
    multiply(Plain(0), transposed, scores, 1 / std::sqrt(static_cast<float>(keys[2])));
    Softmax(scores, scores);
    multiply(scores, Plain(2), Plain(3), 1);
  }

  const Workload& workload_;
  const Tensors& tensors_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::vector<std::pair<dnnl::primitive, Arguments>> steps_;
};

}  // namespace

std::function<void()> OneDnn(const Workload& workload, const Tensors& tensors, int threads) {
  omp_set_num_threads(threads);
  return Pipeline(workload, tensors).Build();
}

}  // namespace hone
