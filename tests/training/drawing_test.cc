#include "training/data/drawing.h"

#include <algorithm>
#include <set>

#include "tests/support/catch.h"

namespace pare::testing {
namespace {

TEST_CASE("a draw reaches every class, and then goes by their sizes") {
  std::vector<int32_t> labels(900, 0);
  labels.resize(999, 1);
  labels.push_back(2);
  const auto counts = [&](size_t count) {
    const std::vector<size_t> drawn = draw_from_all_classes(labels, count, 7);
    std::vector<int> of_class(3);
    for (const size_t place : std::set(drawn.begin(), drawn.end())) ++of_class[labels[place]];
    return of_class;
  };
  CHECK(counts(3) == std::vector{1, 1, 1});
  CHECK(counts(101) == std::vector{90, 10, 1});
  CHECK(counts(5000) == std::vector{900, 99, 1});
  CHECK(draw_from_all_classes(labels, 50, 1) != draw_from_all_classes(labels, 50, 2));
}

}  // namespace
}  // namespace pare::testing
