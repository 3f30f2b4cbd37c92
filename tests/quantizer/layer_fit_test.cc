#include "quantizer/layer_fit.h"

#include <cmath>
#include <utility>

#include "quantizer/range_search.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

constexpr size_t kSamples = 16;

struct Fitted {
  float weight;
  float bias;
};

// Fits y = x, where the quantized model sees `distorted(x, sample, position)`.
Fitted fit_identity(const std::function<float(float, size_t, size_t)>& distorted) {
  const Shape shape = {1, 16, 16, 1};
  // The second output is larger, which leaves the first one room to grow.
  const Model model = build([&](Builder& builder) -> Wires {
    const Wire x = float_input(builder, shape);
    return {conv(x, constant(x, Array::of<float>({2, 1, 1, 1}, {1, 2})),
                 constant(x, Array::vector(std::vector<float>(2))))};
  });
  const Node& node = model.main().nodes[0];
  const PatchLayer layer = PatchLayer::of(model.main(), node);
  const auto inputs_of = [&](size_t sample) {
    std::vector<float> exact;
    std::vector<float> seen;
    for (size_t i = 0; std::cmp_less(i, element_count(shape)); ++i) {
      exact.push_back(std::sin(static_cast<float>(sample + i)));
      seen.push_back(distorted(exact[i], sample, i));
    }
    return LayerMoments::Inputs{Array::of(shape, exact), Array::of(shape, seen)};
  };
  const LayerMoments moments = LayerMoments::measure(node, layer, 1, kSamples, inputs_of, 1);
  LayerFit fit(layer, moments, RealLayer::read(model.main(), node), 1);
  fit.refit_and_round(rounders_for(moments, 1), {.type = DataType::kFloat32, .per_channel = true},
                      false);
  fit.correct_bias();
  return {fit.result().weights.values[0], fit.result().bias[0]};
}

TEST_CASE("a layer with noisy inputs keeps its variance, which least squares alone would lower") {
  // The inputs have a variance of 1/2, and the noise a sixth of that.
  const float noise = std::sqrt(1.0F / 12);
  const Fitted fitted =
      fit_identity([&](float x, size_t, size_t i) { return x + (i % 2 == 0 ? noise : -noise); });
  CHECK(fitted.weight == Approx(std::sqrt(6.0 / 7)).margin(0.03));
}

TEST_CASE("a bias makes up for an error that all samples have, and not for one that one has") {
  CHECK(fit_identity([](float x, size_t, size_t) { return x + 0.1F; }).bias ==
        Approx(-0.1).margin(0.005));
  const auto astray = [](float x, size_t sample, size_t) { return sample == 3 ? x + 0.16F : x; };
  CHECK(std::abs(fit_identity(astray).bias) < 0.003);
}

TEST_CASE("logits lose their hopeless end, and keep room for the surest sample") {
  constexpr int32_t kClasses = 10;
  const Model model = build([](Builder& builder) -> Wires {
    const Wire logits = -float_input(builder, {1, kClasses});
    return {emit(Op::SOFTMAX, {logits}, Options::make(fb::CreateSoftmaxOptions, 1.0F))};
  });
  const TensorId logits = model.main().nodes[0].outputs[0];
  std::vector<TensorStatistics> statistics(model.main().tensors.size());
  statistics[logits].channels.assign(kClasses, {-40, 12});
  statistics[logits].rows = random_floats({100, kClasses}, 1, -10, 10).to_vector<float>();
  const Range range = activation_ranges(model.main(), statistics, false)[logits];
  CHECK(range.min > -12);
  CHECK(range.max == 12);
}

}  // namespace
}  // namespace pare::testing
