// Attention with several heads, and Luong's and Bahdanau's.
#include <algorithm>
#include <cmath>

#include "converter/building/math.h"
#include "converter/keras/call.h"

namespace pare::keras {
namespace {

Wire both_masks(Wire a, Wire b) { return a && b ? both(a, b) : a ? a : b; }

Wire distances(Wire query_steps, Wire key_steps) {
  return expand_dims(iota(query_steps), 1) - iota(key_steps);
}

// One of the layer's inner dense layers, from the last axis to [heads, depth].
Wire project(const Call& c, const std::string& inner, Wire x, double scale = 1) {
  const Wire kernel = c.weight(inner + "/kernel");
  require(kernel.rank() == 3, "its kernels must have three axes");
  Wire y = matmul(x, reshape(kernel, {kernel.dim(0), -1}));
  if (const Wire bias = c.weight(inner + "/bias")) y = y + reshape(bias, {-1});
  std::vector<Operand> sizes = sizes_of(x, 0, x.rank() - 1);
  sizes.insert(sizes.end(), {size_along(kernel, 1), size_along(kernel, 2)});
  return reshape_to_sizes(scale == 1 ? y : y * scale, sizes);
}

// From [heads, depth] to the output's axes.
Wire project_back(const Call& c, Wire x) {
  const Wire kernel = c.weight("output_dense/kernel");
  const int32_t width = to_dimension(int64_t{kernel.dim(0)} * kernel.dim(1));
  std::vector<Operand> sizes = sizes_of(x, 0, x.rank() - 2);
  sizes.emplace_back(width);
  Wire y = matmul(reshape_to_sizes(x, sizes), reshape(kernel, {width, -1}));
  if (const Wire bias = c.weight("output_dense/bias")) y = y + reshape(bias, {-1});
  sizes.pop_back();
  for (int axis = 2; axis < kernel.rank(); ++axis) sizes.emplace_back(kernel.dim(axis));
  return reshape_to_sizes(y, sizes);
}

// Lays a projection out as [other axes, heads, attended steps, depth], and back.
class HeadLayout {
 public:
  HeadLayout(const Call& c, int rank) : order_(sequence(rank)) {
    Ints attended = sequence(rank - 2);
    attended.erase(attended.begin());
    if (!c["attention_axes"].is_null()) attended = c["attention_axes"].integers();
    for (int32_t& axis : attended) axis = normalize_axis(axis, rank - 1);
    const auto is_other = [&](int32_t axis) { return std::ranges::count(attended, axis) == 0; };
    others_ = static_cast<int>(std::stable_partition(order_.begin(), order_.end() - 1, is_other) -
                               order_.begin());
  }

  int attended_axes() const { return static_cast<int>(order_.size()) - 1 - others_; }

  Wire to_heads(Wire x) const {
    const Wire moved = transpose(x, order_);
    std::vector<Operand> sizes = sizes_of(moved, 0, others_);
    sizes.insert(sizes.end(), {size_across(moved, others_, x.rank() - 1), size_along(x, -1)});
    return attended_axes() == 1 ? moved : reshape_to_sizes(moved, sizes);
  }

  Wire from_heads(Wire y, Wire query) const {
    Ints back(order_.size());
    for (int axis = 0; axis < std::ssize(order_); ++axis) back[order_[axis]] = axis;
    if (attended_axes() == 1) return transpose(y, back);
    std::vector<Operand> sizes = sizes_of(transpose(query, order_), 0, query.rank() - 1);
    sizes.emplace_back(size_along(y, -1));
    return transpose(reshape_to_sizes(y, sizes), back);
  }

  // Keras's scores have each attended axis of the query, and then each of the key.
  std::vector<Operand> score_sizes(Wire query, Wire key) const {
    std::vector<Operand> sizes = sizes_of(transpose(query, order_), 0, query.rank() - 1);
    std::ranges::copy(sizes_of(transpose(key, order_), others_, key.rank() - 1),
                      std::back_inserter(sizes));
    return sizes;
  }

  // From a mask that lacks some axes before the attended ones.
  Wire mask_for_heads(Wire mask, Wire query, Wire key) const {
    const int axes = attended_axes();
    while (mask.rank() < 2 * axes) mask = expand_dims(mask, 0);
    while (mask.rank() < others_ + 2 * axes) mask = expand_dims(mask, -2 * axes - 1);
    if (axes == 1) return mask;
    Wires full;
    for (const Operand& size : score_sizes(query, key)) full.push_back(size.wire);
    const Wire all = broadcast_to(mask, pack(full, 0));
    std::vector<Operand> sizes = sizes_of(all, 0, others_);
    sizes.insert(sizes.end(), {size_across(all, others_, others_ + axes),
                               size_across(all, others_ + axes, all.rank())});
    return reshape_to_sizes(all, sizes);
  }

 private:
  Ints order_;
  int others_;
};

// [batch, query steps, key steps], with 1 for any of those. Absent if all may attend to all.
Wire mask_of(const Call& c, const Flow& query, const Flow& value, const Flow& key) {
  const auto along = [&](std::string_view name, const Flow& input, int axis) {
    const Wire mask =
        c[name].is_tensor() ? cast(c[name].flow().value, DataType::kBool) : input.mask;
    return mask && c.since(kAttentionHeedsMasks) ? expand_dims(mask, axis) : Wire();
  };
  Wire mask = both_masks(along("query_mask", query, -1), along("value_mask", value, -2));
  mask = both_masks(mask, along("key_mask", key.value == value.value ? Flow() : key, -2));
  const Wire query_steps = size_along(query.value, 1);
  const Wire key_steps = size_along(value.value, 1);
  if (c.flag("use_causal_mask"))
    mask = both_masks(mask, expand_dims(causal_mask(query_steps, key_steps), 0));
  if (const Setting& window = c["sliding_window"]; !window.is_null())
    mask = both_masks(
        mask, expand_dims(less(math::abs(distances(query_steps, key_steps)), window.number()), 0));
  const Setting& given = c["attention_mask"];
  return given.is_null() ? mask : both_masks(cast(c.tensor(given), DataType::kBool), mask);
}

// The kernels give the numbers of heads. With fewer for the keys, each serves several of the
// query's.
Results lower_multi_head(const Call& c) {
  c.ignore(
      "num_heads key_dim value_dim output_shape head_dim num_query_heads num_key_value_heads "
      "use_gate "
      "query_shape key_shape value_shape");
  const Flow query = c.argument(0, "query").flow();
  const Flow value = c.argument(1, "value").flow();
  const Flow key = c.argument(2, "key").is_null() ? value : c.argument(2, "key").flow();
  require(query.value.rank() >= 3 && query.value.rank() == key.value.rank(),
          "its inputs need one rank, of three or more");
  const Wire q =
      project(c, "query_dense", query.value, 1 / std::sqrt(c.weight("query_dense/kernel").dim(-1)));
  const auto with_query_heads = [&](Wire x) {
    return repeated(x, -2, q.dim(-2) / std::max(x.dim(-2), 1));
  };
  const Wire k = with_query_heads(project(c, "key_dense", key.value));
  const Wire v = with_query_heads(project(c, "value_dense", value.value));
  const HeadLayout layout(c, q.rank());
  const Wire mask = mask_of(c, query, value, key);
  const bool gives_scores = c.flag("return_attention_scores");
  // Only these take Keras through its Softmax layer.
  const bool zeroes = c.since(kSoftmaxZeroesMasked) &&
                      (c.number("dropout", 0) > 0 || gives_scores || q.rank() != 4);
  const Wires found = attend(layout.to_heads(q), layout.to_heads(k), layout.to_heads(v),
                             mask ? layout.mask_for_heads(mask, q, k) : Wire(), zeroes);
  Wire y = layout.from_heads(found[0], q);
  if (c.flag("use_gate")) y = y * unary(Op::LOGISTIC, project(c, "gate_dense", query.value));
  Flows results = {{project_back(c, y), c.since(kAttentionHeedsMasks) ? query.mask : Wire()}};
  if (c.since(kAttentionTakesMasks) && c.layer.class_name == "MultiHeadAttention")
    c.context.unmasked.insert({query.value.id(), value.value.id(), key.value.id()});
  if (gives_scores) results.push_back({reshape_to_sizes(found[1], layout.score_sizes(q, k))});
  return results;
}

Slots multi_head_slots(const Layer& layer) {
  Slots slots;
  for (const std::string inner : {"query", "key", "gate", "value", "output"}) {
    if (inner == "gate" && !layer.config["use_gate"].is_true()) continue;
    slots.push_back({inner + "_dense/kernel"});
    slots.push_back({inner + "_dense/bias", has_bias(layer)});
  }
  return slots;
}

Wire scores_of(const Call& c, Wire query, Wire key) {
  const Wire scale = c.weight("scale");
  const auto scaled = [&](Wire x) { return scale ? x * scale : x; };
  const bool is_additive = c.layer.class_name == "AdditiveAttention";
  if (c.text("score_mode", "dot") == "dot" && !is_additive)
    return scaled(matmul(query, key, false, true));
  const Wire sums = expand_dims(query, -2) + expand_dims(key, -3);
  if (is_additive) return reduce(Op::SUM, scaled(unary(Op::TANH, sums)), {-1});
  return reduce(Op::SUM, unary(Op::TANH, scaled(sums)), {-1}) * c.weight("concat_score_weight");
}

// The inputs are a query, a value, and a key unless that is the value.
Results lower_single_head(const Call& c) {
  Flows inputs = c.inputs();
  require(c.layer.config.map().contains("use_scale") && (inputs.size() == 2 || inputs.size() == 3),
          "it is not Keras's own layer of that name. {}", kExportRemedy);
  c.ignore("use_scale");
  for (size_t i = 0; i < 2; ++i) {
    if (c["mask"].at(i).is_tensor())
      inputs[i].mask = cast(c["mask"].at(i).flow().value, DataType::kBool);
  }
  const auto [query, query_mask] = inputs[0];
  const auto [value, value_mask] = inputs[1];
  const Wire scores = scores_of(c, query, inputs.back().value);
  Wire mask = value_mask ? expand_dims(value_mask, -2) : Wire();
  if (c.flag("causal") || c.flag("use_causal_mask"))
    mask = both_masks(mask, causal_mask(size_along(scores, -2), size_along(scores, -1)));
  Wire weights = math::softmax(mask ? hidden_where_false(scores, mask) : scores);
  if (mask && c.since(kRecurrentDropsMask)) weights = weights * cast(mask, DataType::kFloat32);
  Wire y = matmul(weights, value);
  if (query_mask) y = y * expand_dims(cast(query_mask, DataType::kFloat32), -1);
  Flows results = {{y, query_mask}};
  if (c.flag("return_attention_scores")) results.push_back({weights});
  return results;
}

Slots single_head_slots(const Layer& layer) {
  return {{"scale", layer.config["use_scale"].is_true()},
          {"concat_score_weight", layer.config["score_mode"].is("concat")}};
}

}  // namespace

Wire causal_mask(Wire query_steps, Wire key_steps) {
  return less_equal(0, distances(query_steps, key_steps));
}

Wires attend(Wire query, Wire key, Wire value, Wire mask, bool zeroes_masked, Wire bias) {
  Wire scores = matmul(query, key, false, true);
  if (bias) scores = scores + bias;
  Wire weights = math::softmax(mask ? hidden_where_false(scores, mask) : scores);
  // A causal mask leaves each row something, and the softmax then gives zeros by itself.
  const bool hides_no_row = mask && reduce(Op::REDUCE_ANY, mask, {-1}).uniform_value() == 1;
  if (mask && zeroes_masked && !hides_no_row) weights = weights * cast(mask, DataType::kFloat32);
  return {matmul(weights, value), weights};
}

std::vector<Kind> attention_layers() {
  return {
      {"MultiHeadAttention GroupedQueryAttention GroupQueryAttention", lower_multi_head, Mask::kOwn,
       multi_head_slots},
      {"Attention AdditiveAttention", lower_single_head, Mask::kOwn, single_head_slots},
  };
}

}  // namespace pare::keras
