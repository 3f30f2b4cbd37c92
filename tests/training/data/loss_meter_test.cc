#include <filesystem>

#include "tests/support/catch.h"
#include "tests/support/graphs.h"
#include "training/data/metrics.h"
#include "training/data/npy.h"

namespace pare::testing {
namespace {

// Of a classifier that picks the greatest of three inputs, the first of which gets a head start.
bool is_seen_to_vary(float head_start) {
  const Model model = build([&](Builder& builder) -> Wires {
    const Wire x = float_input(builder, {1, 3});
    const Wire logits = x + constant(x, Array::vector(std::vector<float>{head_start, 0, 0}));
    return {emit(Op::SOFTMAX, {logits}, Options::make(fb::CreateSoftmaxOptions, 1.0F))};
  });
  const std::string path = "loss_meter_samples.npy";
  save_npy(random_floats({20, 3}, 1), path);
  const Scores scores = evaluate(model, model, Samples::open({.data = path}, model), {});
  std::filesystem::remove(path);
  return scores.losses.at(0).is_seen_to_vary;
}

TEST_CASE("an answer is seen to vary only if the samples give it several winners") {
  CHECK(is_seen_to_vary(0));
  CHECK_FALSE(is_seen_to_vary(2));
}

}  // namespace
}  // namespace pare::testing
