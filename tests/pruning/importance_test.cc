#include "pruning/importance.h"

#include <cmath>
#include <filesystem>

#include "pruning/classifier.h"
#include "pruning/shrinkage.h"
#include "pruning/windows.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"
#include "training/data/npy.h"

namespace pare::testing {
namespace {

constexpr int32_t kSide = 8;
constexpr int32_t kChannels = 2;

Wire pointwise(Wire x, const std::vector<float>& weights) {
  const int32_t outputs = to_dimension(std::ssize(weights) / kChannels);
  return conv(x, constant(x, Array::of({outputs, 1, 1, kChannels}, weights)),
              constant(x, Array::vector(std::vector<float>(outputs))));
}

// One layer, and after it three scores: for each pixel, or for their mean.
Model two_layers(bool pools) {
  return build([&](Builder& builder) -> Wires {
    Wire x = pointwise(float_input(builder, {1, kSide, kSide, kChannels}), {1, 2, 3, 4});
    if (pools) x = reduce(Op::MEAN, x, {1, 2}, true);
    return {pointwise(x, {1, 7, 2, 7, 3, 7})};
  });
}

Importance importance_of_first(const Model& model) {
  constexpr size_t kPasses = 64;
  const std::string path = "importance_samples.npy";
  save_npy(random_floats({16, kSide, kSide, kChannels}, 1), path);
  const Views views(Samples::open({.data = path}, model), 0);
  std::vector<Importance> found =
      measure_importance(model, {all_layers(model)[0]}, views, kPasses, 1, {});
  std::filesystem::remove(path);
  return std::move(found[0]);
}

TEST_CASE("positions share their gradient before a pooling, and not before a score for each") {
  CHECK(importance_of_first(two_layers(true)).correlation == Approx(1));
  CHECK(std::abs(importance_of_first(two_layers(false)).correlation) < 0.1);
}

TEST_CASE("a window wraps around its own map, and all windows cover each position alike") {
  Geometry geometry = all_layers(two_layers(false))[0].layer.geometry;
  geometry.batch = 2;
  CHECK(window_at(geometry, 64 + 6 * kSide + 5) ==
        std::vector<int64_t>{117, 119, 113, 69, 71, 65, 85, 87, 81});
  std::vector<int64_t> counts(size_t{2} * kSide * kSide);
  for (int64_t corner = 0; corner < std::ssize(counts); ++corner) {
    for (const int64_t position : window_at(geometry, corner)) ++counts.at(position);
  }
  CHECK(counts == std::vector<int64_t>(counts.size(), kWindowPositions));
}

TEST_CASE("the means of windows count where gradients are related and samples are enough") {
  const std::vector<PrunableLayer> layers = all_layers(two_layers(true));
  CHECK(weight_of_means(layers[0], 1000, 0.25) == Approx(3));
  CHECK(weight_of_means(layers[0], 1000, 0) == 0);
  CHECK(weight_of_means(layers[0], 1, 0.5) < 3);
  CHECK(weight_of_means(layers[1], 1000, 0.5) == 0);
}

TEST_CASE("a feature that all classes read alike has no importance") {
  const std::vector<float> found = importance_of_first(two_layers(true)).channels.blocks[0].values;
  CHECK(found[0] > 1);
  CHECK(std::vector(found.begin() + 1, found.end()) == std::vector<float>{0, 0, 0});
}

TEST_CASE("a feature that tells similar classes apart counts more than its size says") {
  // Two pairs of classes. The first feature parts the pairs, and the second the classes of each.
  const Model model = build([&](Builder& builder) -> Wires {
    const Wire x = pointwise(float_input(builder, {1, kSide, kSide, kChannels}), {1, 2, 3, 4});
    return {pointwise(reduce(Op::MEAN, x, {1, 2}, true), {3, 1, 3, -1, -3, 1, -3, -1})};
  });
  const std::vector<PrunableLayer> layers = all_layers(model);
  // Each feature is an independent choice between two signs, whose variance is size^2 / cosh^2.
  const double scale = 1.5 * std::log(4) / 10;
  const double ratio = 9 * std::pow(std::cosh(scale) / std::cosh(9 * scale), 2);
  const std::vector<float> found =
      fisher_of_all_classes(model, layers[0], layers.back()).value().values;
  CHECK(ratio < 1);
  CHECK(found[0] / found[3] == Approx(ratio).epsilon(1e-4));
}

TEST_CASE("where samples lack classes, chance does not undo a classifier's correction") {
  CHECK(AgreementChange{.gained = 45, .lost = 55}.speaks_for_correcting(true));
  CHECK(!AgreementChange{.gained = 35, .lost = 65}.speaks_for_correcting(true));
  CHECK(!AgreementChange{.gained = 45, .lost = 55}.speaks_for_correcting(false));
  CHECK(AgreementChange{.gained = 51, .lost = 49}.speaks_for_correcting(false));
}

}  // namespace
}  // namespace pare::testing
