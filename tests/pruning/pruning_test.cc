#include "graph/targets/stock/sparse_weights.h"
#include "graph/tflite/sparse_storage.h"
#include "pruning/allocation.h"
#include "pruning/factor_widths.h"
#include "pruning/masks.h"
#include "pruning/schedule.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

Mask mask_of(int32_t rows, const std::vector<float>& scores, Pattern pattern, int64_t zeros) {
  const int32_t columns = to_dimension(std::ssize(scores) / rows);
  Matrix matrix(rows, columns);
  matrix.values = scores;
  return select_mask(matrix, PatchLayer::of({Op::FULLY_CONNECTED}, {1, columns}, {rows, columns}),
                     pattern, zeros);
}

TEST_CASE("ties do not keep a mask from its target") {
  CHECK(mask_of(1, {1, 1, 1, 1}, {}, 2) == Mask{1, 1, 0, 0});
  CHECK(mask_of(1, {0, 5, 0, 0}, {}, 1) == Mask{1, 1, 1, 0});
}

TEST_CASE("blocks start at the corner, also where they do not divide the size") {
  CHECK(mask_of(1, {0, 0, 0, 9, 0, 0}, {1, 4}, 2) == Mask{1, 1, 1, 1, 0, 0});
  CHECK(mask_of(3, {1, 9, 1, 0, 3, 2}, {2, 1}, 3) == Mask{0, 1, 0, 1, 1, 0});
}

TEST_CASE("in a balanced tile, outputs keep equally many weights, and each its own best") {
  const Pattern pattern{.block_rows = 2, .block_columns = 2, .sorted_run = 4};
  const std::vector<float> scores = {9, 1, 8, 2, 1, 1, 0, 3, 3, 7, 4, 4};
  CHECK(mask_of(2, scores, pattern, 4) == Mask{1, 0, 1, 0, 1, 1, 0, 1, 0, 1, 1, 1});
  CHECK(mask_of(2, scores, pattern, 5) == Mask{1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0});
}

TEST_CASE("2:4 keeps the two largest of each group, and all of a last group of two") {
  CHECK(mask_of(1, {4, 1, 3, 2, 7, 7, 7, 7, 0.1F, 0.2F}, Pattern::parse_groups("2:4"), 4) ==
        Mask{1, 0, 1, 0, 1, 1, 0, 0, 1, 1});
}

TEST_CASE("the polynomial schedule follows TF-MOT, but ends on the target") {
  const Schedule schedule({.end = 250, .frequency = 100}, 0.8, 300);
  CHECK(schedule.sparsity_at(99) == 0);
  CHECK(schedule.sparsity_at(199) == Approx(0.6272));
  CHECK(schedule.sparsity_at(200) == Approx(0.7936));
  CHECK(schedule.sparsity_at(250) == 0.8);
  std::vector<int> updates;
  for (int step = 1; step <= 300; ++step) {
    if (schedule.updates_between(step - 1, step)) updates.push_back(step);
  }
  CHECK(updates == std::vector{100, 200, 250});
}

TEST_CASE("a schedule starts at its begin step, and must fit the run") {
  const Schedule constant({.kind = ScheduleKind::kConstant, .begin = 10}, 0.5, 100);
  CHECK(constant.sparsity_at(9) == 0);
  CHECK(constant.sparsity_at(10) == 0.5);
  CHECK(Schedule({.initial = 0.2, .begin = 5, .power = 1}, 0.6, 105).sparsity_at(35) ==
        Approx(0.4));
  CHECK(Schedule({}, 0.5, 1).updates_between(0, 1));
  CHECK_THROWS_AS(Schedule({.end = 101}, 0.5, 100), Error);
}

TEST_CASE("zeros go where they do least harm, and add up to the target") {
  const auto layer = [](double harm, double unit = 1) {
    return LayerBudget{1001, unit, {}, {{0.2, 0.5, 0.8}, {harm, 8 * harm, 40 * harm}}};
  };
  const std::vector<int64_t> zeros = allocate_zeros({layer(1), layer(3)}, 0.5);
  CHECK(zeros[0] + zeros[1] == 1001);
  CHECK(zeros[0] > zeros[1] + 100);

  const std::vector<int64_t> by_work = allocate_zeros({layer(1), layer(1, 4)}, 0.5);
  CHECK(by_work[0] + 4 * by_work[1] == Approx(2502).margin(4));
  CHECK(by_work[1] > by_work[0]);

  CHECK(allocate_zeros({{100, 1, 0.2}, {100}}, 0.5) == std::vector<int64_t>{20, 80});
  CHECK_THROWS_AS(allocate_zeros({{100, 1, 0.2}, {100}}, 0.7), Error);
}

TEST_CASE("a layer whose loss levels off gets the zeros that are cheap on the whole") {
  // Up to 80%, a zero costs 1.25 on average in the first, and 2 in the second.
  const LayerBudget levels_off{.weights = 1000,
                               .sensitivity = {{0.2, 0.4, 0.6, 0.8, 0.9}, {0.9, 0.95, 0.98, 1, 9}}};
  const LayerBudget steady{.weights = 1000,
                           .sensitivity = {{0.2, 0.4, 0.6, 0.8, 0.9}, {0.4, 0.8, 1.2, 1.6, 9}}};
  const std::vector<int64_t> zeros = allocate_zeros({levels_off, steady}, 0.4);
  CHECK(zeros[0] > 2 * zeros[1]);
}

TEST_CASE("factors are counted on only where they keep enough of the layer's rank") {
  const PatchLayer layer = PatchLayer::of({Op::FULLY_CONNECTED}, {1, 256}, {256, 256});
  const Sensitivity whole{{0.25, 0.5, 0.75}, {1, 4, 16}};
  CHECK(whole.at(0.125) == Approx(0.5));
  CHECK(whole.at(0.625) == Approx(10));
  CHECK(with_factors(whole, layer, 0).losses == whole.losses);
  const std::vector<double> narrow = with_factors(whole, layer, 128).losses;
  const std::vector<double> wide = with_factors(whole, layer, 192).losses;
  CHECK(narrow[1] == 4);
  CHECK(narrow[2] < 16);
  CHECK(wide[0] == 1);
  CHECK(wide[1] < 4);
  CHECK(wide[2] < narrow[2]);
}

TEST_CASE("the layout follows the zeros, and indices are as narrow as either axis allows") {
  constexpr int32_t kRows = 64;
  constexpr int32_t kColumns = 512;
  const int32_t block = GENERATE(1, 4);
  const std::vector<float> noise = random_floats({kRows, kColumns}, 1).to_vector<float>();
  std::vector<float> weights = noise;
  for (int i = 0; i < kRows * kColumns; ++i) {
    if (noise[i / kColumns / block * kColumns + i % kColumns] < 0.6F) weights[i] = 0;
  }
  Model model = build([&](Builder& builder) -> Wires {
    const Wire x = float_input(builder, {1, kColumns});
    return {fully_connected(x, constant(x, Array::of({kRows, kColumns}, weights)))};
  });
  store_sparse_for_stock(model);
  const Tensor& stored = model.main().tensors[model.main().nodes[0].inputs[0]];
  REQUIRE(stored.sparsity);
  const std::vector<SparseLevel>& levels = stored.sparsity->levels;
  CHECK(index_width(levels[1].indices) == 1);
  CHECK(levels[1].indices.size() * block * sizeof(float) == stored.data.size());
  CHECK(stored.data.size() / sizeof(float) + std::ranges::count(weights, 0.0F) == weights.size());
  CHECK(stored.values().to_vector<float>() == weights);
}

}  // namespace
}  // namespace pare::testing
