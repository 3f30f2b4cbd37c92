// Dense layers, embeddings and masking.
#include <algorithm>

#include "converter/building/einsum.h"
#include "converter/building/math.h"
#include "converter/keras/call.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

Results lower_dense(const Call& c) {
  return biased_and_activated(c, matmul(c.real(), c.weight("kernel")));
}

// Each weight is -1, 0 or 1, times the mean size of all unless the layer has its own threshold.
Results lower_ternary(const Call& c) {
  const Wire kernel = c.weight("kernel");
  const Wire mean = reduce(Op::MEAN, math::abs(kernel), {0, 1});
  const bool has_threshold = !c["threshold"].is_null();
  const Wire threshold = has_threshold ? scalar(kernel, c["threshold"].number()) : mean * 0.5;
  const Wire steps = select(less(threshold, math::abs(kernel)), math::sign(kernel), 0);
  return biased_and_activated(c, matmul(c.real(), has_threshold ? steps : steps * mean));
}

Results lower_einsum_dense(const Call& c) {
  c.ignore("output_shape bias_axes");
  return biased_and_activated(c, einsum(c["equation"].text(), {c.real(), c.weight("kernel")}));
}

Results lower_embedding(const Call& c) {
  c.ignore("sparse");
  const Wire ids = c.input();
  const Wire rows =
      gather(c.weight("embeddings"), is_index(ids.type()) ? ids : cast(ids, DataType::kInt32));
  return Flow{rows, c.flag("mask_zero") ? binary(Op::NOT_EQUAL, ids, 0) : Wire()};
}

Results lower_reversible_embedding(const Call& c) {
  c.ignore("reverse_dtype mask_zero");
  const Setting& cap = c["logit_soft_cap"];
  const bool is_tied = c.flag("tie_weights", true);
  if (!c.argument(1, "reverse").is_true()) return lower_embedding(c);
  const Wire logits =
      matmul(c.real(), c.weight(is_tied ? "embeddings" : "reverse_embeddings"), false, is_tied);
  return cap.is_null() ? logits : unary(Op::TANH, logits / cap.number()) * cap.number();
}

Results lower_masking(const Call& c) {
  const Wire x = c.real();
  const Wire is_data =
      reduce(Op::REDUCE_ANY, binary(Op::NOT_EQUAL, x, c.number("mask_value", 0)), {-1});
  return Flow{c.number("mask_value", 0) == 0 ? x : select(expand_dims(is_data, -1), x, 0), is_data};
}

Results lower_fourier_features(const Call& c) {
  c.ignore("scale");
  const Wire kernel = c.weight("unscaled_kernel") / c.weight("kernel_scale");
  return unary(Op::COS, matmul(c.real(), kernel) + c.weight("bias"));
}

// Of InceptionResNetV2.
Results lower_scaled_sum(const Call& c) {
  const Flows inputs = c.inputs();
  require(inputs.size() == 2, "it needs two inputs");
  return inputs[0].value + inputs[1].value * c["scale"].number();
}

// Of ConvNeXt.
Results lower_layer_scale(const Call& c) {
  require(c["init_values"].number() >= 0 &&
              c.weight("gamma").shape() == Shape{c["projection_dim"].integer()},
          "it is not the LayerScale of keras.applications. {}", kExportRemedy);
  return c.real() * c.weight("gamma");
}

}  // namespace

std::vector<Kind> core_layers() {
  return {
      {"InputLayer", [](const Call&) -> Results { fail("an input cannot be called"); }},
      {"Dense", lower_dense, Mask::kKept, kernel_and_bias},
      {"TernaryDense", lower_ternary, Mask::kKept, kernel_and_bias},
      {"EinsumDense", lower_einsum_dense, Mask::kOwn,
       [](const Layer& layer) {
         return Slots{{"kernel"}, {"bias", layer.config["bias_axes"].is_true()}};
       }},
      {"Embedding", lower_embedding, Mask::kOwn,
       [](const Layer&) { return Slots{{"embeddings"}}; }},
      {"ReversibleEmbedding", lower_reversible_embedding, Mask::kOwn,
       [](const Layer& layer) {
         return Slots{{"embeddings"},
                      {"reverse_embeddings", !layer.config["tie_weights"].is_true()}};
       }},
      {"Masking", lower_masking},
      {"Identity", [](const Call& c) -> Results { return c.inputs(); }},
      {"RandomFourierFeatures", lower_fourier_features, Mask::kOwn,
       [](const Layer&) {
         return Slots{{"kernel_scale"}, {"unscaled_kernel", true, false}, {"bias", true, false}};
       }},
      {"CustomScaleLayer", lower_scaled_sum},
      {"LayerScale", lower_layer_scale, Mask::kOwn, [](const Layer&) { return Slots{{"gamma"}}; }},
  };
}

}  // namespace pare::keras
