// SVDF, a layer for streams. Each filter weighs the features of a frame, remembers its last
// results, and weighs those in turn. Each unit of the output sums `rank` filters.
#include <algorithm>

#include "runtime/ops/recurrent.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/weighted_layer.h"

namespace pare {
namespace {

// The state is [batch, filters, memory], with the newest result last.
enum Operand : size_t { kInput, kFeatureWeights, kTimeWeights, kBias, kState };

struct SvdfSizes {
  int32_t batch;
  int32_t features;
  int32_t filters;
  int32_t memory;
  int32_t rank;

  static SvdfSizes of(const OpContext& context) {
    require_rank(context.in(), 2, "the input");
    require_rank(context.in(kTimeWeights), 2, "the time weights");
    const SvdfSizes sizes{context.in().dim(0), context.in().dim(1), context.in(kTimeWeights).dim(0),
                          context.in(kTimeWeights).dim(1),
                          context.options<fb::SvdfOptions>().rank()};
    require(sizes.memory > 0 && sizes.rank > 0 && sizes.filters % sizes.rank == 0,
            "it needs a memory, and a rank that divides its {} filters", sizes.filters);
    return sizes;
  }
  int32_t units() const { return filters / rank; }
  // Of the values that one unit weighs, which lie side by side.
  int64_t unit_size() const { return int64_t{rank} * memory; }
};

void infer_svdf(const OpContext& context) {
  const SvdfSizes sizes = SvdfSizes::of(context);
  const bool is_integer = context.in().type == DataType::kInt8;
  require_real_weights(context.in(kFeatureWeights), {sizes.filters, sizes.features},
                       "the feature weights");
  if (is_integer) {
    require_type(context.in(kFeatureWeights), DataType::kInt8, "the feature weights");
    require_type(context.in(kTimeWeights), DataType::kInt16, "the time weights");
  } else {
    require_type(context.in(), DataType::kFloat32, "the input");
    require_real_weights(context.in(kTimeWeights), {sizes.filters, sizes.memory},
                         "the time weights");
  }
  if (const Value* bias = context.optional_in(kBias)) {
    require_type(*bias, is_integer ? DataType::kInt32 : DataType::kFloat32, "the bias");
    require(bias->size() == sizes.units(), "it needs one bias for each unit");
  }
  require_state(context.in(kState), is_integer ? DataType::kInt16 : DataType::kFloat32, sizes.batch,
                int64_t{sizes.filters} * sizes.memory);
  context.set_output(context.in().type, {sizes.batch, sizes.units()});
}

// Gives each filter its newest result in place of its oldest.
template <typename T>
void remember(const std::vector<T>& newest, int32_t memory, T* state) {
  for (const T result : newest) {
    std::shift_left(state, state + memory, 1);
    state += memory;
    state[-1] = result;
  }
}

Kernel prepare_float(const OpContext& context) {
  const SvdfSizes sizes = SvdfSizes::of(context);
  return [&context, sizes, activation = CellActivation(context.node->activation()),
          asymmetric = context.options<fb::SvdfOptions>().asymmetric_inputs(),
          features = RealWeights(context.in(kFeatureWeights)),
          times = RealWeights(context.in(kTimeWeights)),
          newest = std::vector<float>(sizes.filters)]() mutable {
    const Value* bias = context.optional_in(kBias);
    float* state = context.in(kState).as<float>();
    float* y = context.out().as<float>();
    for (int64_t n = 0; n < sizes.batch; ++n) {
      std::ranges::fill(newest, 0);
      features.add_product(context.in().as<float>() + n * sizes.features, asymmetric,
                           newest.data());
      remember(newest, sizes.memory, state);
      for (int64_t unit = 0; unit < sizes.units(); ++unit, state += sizes.unit_size()) {
        const float sum =
            FloatMath::dot(state, times.data() + unit * sizes.unit_size(), sizes.unit_size());
        *y++ = activation(bias ? sum + bias->as<float>()[unit] : sum);
      }
    }
  };
}

// The multiplier for a product of `a` and `b` that goes to `result`, in float as in TFLite.
Requantizer requantizer_of(const Value& a, const Value& b, const Value& result) {
  return Requantizer::of(Multiplier::of(a.scale() * b.scale() / result.scale()), result);
}

// Stock applies no activation here. Its converters give the output a range that starts at zero.
Kernel prepare_integer(const OpContext& context) {
  const SvdfSizes sizes = SvdfSizes::of(context);
  const Value& features = context.in(kFeatureWeights);
  const Value& times = context.in(kTimeWeights);
  require(context.in(kState).zero_point() == 0, "its state cannot have a zero point");
  return [&, sizes, zero = context.in().zero_point(),
          to_state = requantizer_of(context.in(), features, context.in(kState)),
          to_output = requantizer_of(context.in(kState), times, context.out()),
          newest = std::vector<int16_t>(sizes.filters)]() mutable {
    const Value* bias = context.optional_in(kBias);
    int16_t* state = context.in(kState).as<int16_t>();
    int8_t* y = context.out().as<int8_t>();
    for (int64_t n = 0; n < sizes.batch; ++n) {
      const int8_t* x = context.in().as<int8_t>() + n * sizes.features;
      for (int64_t filter = 0; filter < sizes.filters; ++filter) {
        const int8_t* weights = features.as<int8_t>() + filter * sizes.features;
        newest[filter] =
            static_cast<int16_t>(to_state(integer_dot(x, zero, weights, sizes.features)));
      }
      remember(newest, sizes.memory, state);
      for (int64_t unit = 0; unit < sizes.units(); ++unit, state += sizes.unit_size()) {
        const int16_t* weights = times.as<int16_t>() + unit * sizes.unit_size();
        const int32_t sum = integer_dot(state, 0, weights, sizes.unit_size());
        *y++ =
            static_cast<int8_t>(to_output(wrapping_add(sum, bias ? bias->as<int32_t>()[unit] : 0)));
      }
    }
  };
}

Kernel prepare_svdf(const OpContext& context) {
  return context.in().type == DataType::kInt8 ? prepare_integer(context) : prepare_float(context);
}

}  // namespace

std::vector<OpDef> svdf_ops() { return {{Op::SVDF, infer_svdf, prepare_svdf}}; }

}  // namespace pare
