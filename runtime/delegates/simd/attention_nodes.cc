// Runs attention a head and a few vectors of queries at a time, so that the scores never leave the
// cache. 8-bit attention is computed in float, and rounded wherever the graph rounds it.
#include <cmath>

#include "runtime/delegates/simd/attention.h"
#include "runtime/delegates/simd/dense_product.h"
#include "runtime/delegates/simd/grids.h"
#include "runtime/ops/normalization.h"

namespace pare::simd {
namespace {

// One pass over the scores.
struct Pass {
  // Its views are set for each tile.
  Map map;
  // Which operand the scores are.
  size_t side = 0;
  // The other is this number, or else one of the layer's inputs.
  Cell number = 0;
  std::optional<size_t> input;
  // In that input, the distances between heads and between queries. Zero where it is broadcast.
  int32_t head_step = 0;
  int32_t query_step = 0;
};

Pass rounding_to(const Value& stored, Activation activation = Activation::NONE) {
  const IntegerRange range = stored_range(activation, stored);
  const auto real = [&](int32_t value) {
    return stored.scale() * static_cast<float>(value - stored.zero_point());
  };
  return {.map = {.function = Function::kRoundToStep,
                  .factor = stored.scale(),
                  .finish = {0, {real(range.min), real(range.max)}}},
          .number = 1 / stored.scale()};
}

struct Heads {
  const Kernels* kernels;
  int32_t keys;
  int32_t key_depth;
  int32_t value_depth;
  std::vector<Pass> passes;
  float beta;
  // Set if the probabilities are 8-bit.
  std::optional<Pass> rounding;

  int32_t tile_pixels() const { return kernels->floats.dense.most_vectors * kernels->lanes; }

  void operator()(const Job& job, int32_t /*batch_index*/) const {
    const int32_t first = job.part.rows.begin * job.output.width;
    const int32_t pixels = job.part.rows.size() * job.output.width;
    for (int32_t plane = job.part.planes.begin; plane < job.part.planes.end; plane += value_depth) {
      for_each_tile(pixels, kernels->lanes, kernels->floats.dense.most_vectors,
                    [&](int32_t pixel, int32_t count) {
                      Cell* output = job.output.at(plane, job.part.rows.begin) + pixel;
                      attend(job, plane / value_depth, first + pixel, count, output);
                    });
    }
  }

  void attend(const Job& job, ptrdiff_t head, int32_t query, int32_t count, Cell* output) const {
    const DenseKernels& dense = kernels->floats.dense;
    const int32_t vectors = divide_up(count, dense.lanes);
    const int32_t width = vectors * dense.lanes;
    const View reciprocals{job.scratch, 0, 0, count};
    const View scores{job.scratch + tile_pixels(), width, 0, width};
    const View& q = job.inputs[0];
    const View& k = job.inputs[1];
    const View& v = job.inputs[2];
    dense.vectors[vectors - 1]({.weights = k.at(head * key_depth, 0),
                                .rows = keys,
                                .last_pixels = dense.lanes,
                                .row_step = 1,
                                .column_step = k.stride,
                                .planes = key_depth,
                                .input = {q.at(head * key_depth, 0) + query, q.stride},
                                .output = scores});
    for (const Pass& pass : passes) apply(pass, job, scores, head, query);
    kernels->exponentiate[vectors - 1](scores.data, keys, beta, reciprocals.data);
    if (rounding) {
      divide_by_sums(scores, keys, reciprocals);
      apply(*rounding, job, scores, head, query);
    }
    const View mixed{output, job.output.stride, 0, count};
    dense.vectors[vectors - 1]({.weights = v.at(head * value_depth, 0),
                                .rows = value_depth,
                                .last_pixels = count - (width - dense.lanes),
                                .row_step = v.stride,
                                .planes = keys,
                                .input = scores,
                                .output = mixed});
    if (!rounding) divide_by_sums(mixed, value_depth, reciprocals);
  }

  void divide_by_sums(const View& view, int32_t planes, const View& reciprocals) const {
    kernels->floats.map({Function::kMultiply, {{{view}, {reciprocals}}}, view},
                        {{0, planes}, {0, 1}});
  }

  void apply(const Pass& pass, const Job& job, View scores, ptrdiff_t head, int32_t query) const {
    Map map = pass.map;
    Cell number = pass.number;
    Range planes{0, keys};
    if (pass.input) {
      const View& mask = job.inputs[*pass.input];
      Cell* first = mask.at(0, 0) + head * pass.head_step + ptrdiff_t{query} * pass.query_step;
      map.operands[1 - pass.side] = {{first, mask.stride}, pass.query_step == 0};
    } else {
      map.operands[1 - pass.side] = {{&number}, true};
      scores.width *= std::exchange(planes.end, 1);  // all planes as one
    }
    map.operands[pass.side] = {scores};
    map.output = scores;
    kernels->floats.map(map, {planes, {0, 1}});
  }
};

class Builder {
 public:
  Builder(Lowering& lowering, const Attention& attention)
      : lowering_(lowering),
        graph_(lowering.graph()),
        attention_(attention),
        scoring_(graph_.context(attention.scoring)),
        mixing_(graph_.context(attention.mixing)),
        layer_{.image = lowering.output_image(), .rows = std::nullopt},
        is_8bit_(std::exchange(layer_.image.is_8bit, false)),
        heads_{.kernels = &lowering.kernels(),
               .keys = attention.keys,
               .key_depth = scoring_.in().dim(-1),
               .value_depth = mixing_.out().dim(-1)} {}

  LayerId build() && {
    constexpr int32_t kMostKeys = 1 << 20;
    require(attention_.keys <= kMostKeys, "it has too many keys");
    add_input(lowering_.layer_of(attention_.query), scoring_.in(0));
    add_input(lowering_.layer_of(attention_.key), scoring_.in(1));
    add_input(lowering_.layer_of(attention_.value), mixing_.in(1));
    if (attention_.factor != 1)
      heads_.passes.push_back({.map = {Function::kMultiply}, .number = attention_.factor});
    if (is_8bit_) heads_.passes.push_back(rounding_to(scoring_.out()));
    TensorId scores = scoring_.node->outputs[0];
    for (const NodeId id : attention_.adjustments) {
      add_adjustment(graph_.context(id), scores);
      scores = graph_.context(id).node->outputs[0];
    }
    add_softmax(graph_.context(attention_.softmax));

    constexpr double kCyclesPerTerm = 0.55;
    constexpr double kCyclesPerPass = 3;
    constexpr double kCyclesPerExponential = 8;
    layer_.cycles =
        1.0 * attention_.heads * attention_.keys *
        divide_up(attention_.queries, lowering_.kernels().lanes) *
        (kCyclesPerTerm * (heads_.key_depth + heads_.value_depth) +
         kCyclesPerPass * static_cast<double>(heads_.passes.size()) + kCyclesPerExponential);
    layer_.plane_step = heads_.value_depth;
    layer_.scratch_cells = (attention_.keys + int64_t{1}) * heads_.tile_pixels();
    layer_.weight_bytes = lowering_.layer(layer_.inputs[1]).image.bytes() +
                          lowering_.layer(layer_.inputs[2]).image.bytes();
    layer_.run = std::move(heads_);
    const LayerId result = lowering_.add(std::move(layer_));
    return is_8bit_ ? add_quantizing(lowering_, result, mixing_.out()) : result;
  }

 private:
  void add_input(LayerId source, const Value& value) {
    require(lowering_.layer(source).image.is_8bit == is_8bit_, "it mixes types");
    layer_.inputs.push_back(is_8bit_ ? add_dequantizing(lowering_, source, value) : source);
  }

  void add_adjustment(const OpContext& context, TensorId scores) {
    const Node& node = *context.node;
    Pass pass{.map = {node.op == Op::ADD   ? Function::kAdd
                      : node.op == Op::SUB ? Function::kSubtract
                      : node.op == Op::MUL ? Function::kMultiply
                                           : Function::kDivide},
              .side = node.inputs[0] == scores ? 0U : 1U};
    const TensorId other = node.inputs[1 - pass.side];
    if (graph_.is_constant(other) && graph_.value(other).size() == 1) {
      const Array stored = graph_.constant(other);
      pass.number = dequantize(stored, *graph_.value(other).quantization).as<float>()[0];
    } else {
      add_mask(other, pass);
    }
    if (!is_8bit_) pass.map.finish.clamp = Clamp::of(node.activation());
    // Some libraries add 1e-9 to all scores, which changes no probability.
    constexpr float kNegligible = 1e-8F;
    const bool is_negligible = node.op == Op::ADD && !pass.input &&
                               std::abs(pass.number) < kNegligible &&
                               node.activation() == Activation::NONE;
    if (is_8bit_ || !is_negligible) heads_.passes.push_back(pass);
    if (is_8bit_) heads_.passes.push_back(rounding_to(context.out(), node.activation()));
  }

  // A mask or a bias is an image with a channel for each key.
  void add_mask(TensorId tensor, Pass& pass) {
    const Value& mask = graph_.value(tensor);
    const Value& scores = scoring_.out();
    require(mask.rank() > 0 && mask.dim(-1) == attention_.keys,
            "its scores are changed by less than a value for each key");
    const int32_t queries = mask.rank() > 1 ? mask.dim(-2) : 1;
    const int64_t matrices = mask.size() / mask.dim(-1) / queries;
    const int64_t all_matrices = element_count(scores.shape, 0, scores.rank() - 2);
    const bool has_head_axis = scores.rank() == 4 && scores.dim(1) == attention_.heads;
    require(has_head_axis || matrices == 1 || matrices == all_matrices,
            "it cannot broadcast a mask along these axes");
    const bool differs_by_head = has_head_axis ? mask.rank() > 2 && mask.dim(-3) > 1 : matrices > 1;
    const Image image{differs_by_head ? attention_.heads : 1, queries, attention_.keys, is_8bit_};
    const LayerId source = graph_.is_constant(tensor) ? lowering_.constant_layer(tensor, image)
                                                      : lowering_.layer_of(tensor);
    require(
        graph_.is_constant(tensor) || (lowering_.layer(source).image.pixels() == image.pixels() &&
                                       matrices / image.height == all_matrices / attention_.heads),
        "it cannot broadcast a mask along these axes");
    pass.input = layer_.inputs.size();
    pass.head_step = differs_by_head ? queries : 0;
    pass.query_step = queries > 1 ? 1 : 0;
    add_input(source, mask);
  }

  void add_softmax(const OpContext& context) {
    heads_.beta = context.options<fb::SoftmaxOptions>().beta();
    require(heads_.beta > 0 && std::isfinite(heads_.beta), "its beta is not positive");
    if (is_8bit_) {
      IntegerSoftmax::of(context);  // fails where the reference would
      heads_.rounding = rounding_to(context.out());
      return;
    }
    if (heads_.passes.empty()) return;
    const Pass& last = heads_.passes.back();
    if (last.map.function == Function::kMultiply && !last.input && std::isnormal(last.number) &&
        last.number > 0 && std::isinf(last.map.finish.clamp.min)) {
      heads_.beta *= last.number;
      heads_.passes.pop_back();
    }
  }

  Lowering& lowering_;
  const GraphView& graph_;
  const Attention& attention_;
  const OpContext& scoring_;
  const OpContext& mixing_;
  Layer layer_;
  bool is_8bit_;
  Heads heads_;
};

}  // namespace

void lower_attention(Lowering& lowering, const Attention& attention) {
  lowering.set_output(Builder(lowering, attention).build(), "attention");
}

}  // namespace pare::simd
