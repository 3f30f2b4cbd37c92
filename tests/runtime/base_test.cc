#include <cmath>

#include "runtime/base/array.h"
#include "runtime/base/fixed_point.h"
#include "tests/support/catch.h"

namespace pare {
namespace {

TEST_CASE("every float16 survives the way through float32") {
  int changed = 0;
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const float value = half_to_float(bits);
    changed += !std::isnan(value) && float_to_half(value) != bits ? 1 : 0;
  }
  CHECK(changed == 0);
  CHECK(half_to_float(0x3555) == 0.333251953125F);
  CHECK(float_to_half(2049) == float_to_half(2048));  // ties go to the even neighbour
  CHECK(float_to_half(2051) == float_to_half(2052));
  CHECK(std::isinf(half_to_float(float_to_half(65520))));
}

TEST_CASE("multipliers round twice, as TFLite's reference kernels do") {
  CHECK(Multiplier::of(0.25).apply(6) == 2);
  CHECK(Multiplier::of(0.25).apply(-6) == -2);
  CHECK(Multiplier::of(0.25).apply(5) == 2);  // 2.5 rounds to 3, and half of that to 2
  CHECK(Multiplier::of(3).apply(-7) == -21);
  CHECK(Multiplier::of(1e-12).apply(INT32_MAX) == 0);
  CHECK_THROWS_AS(Multiplier::of(NAN), Error);
}

TEST_CASE("shapes broadcast, also with dynamic sizes, and cannot overflow") {
  CHECK(broadcast_shapes({kDynamic, 1, kDynamic}, {5, 3}) == Shape{kDynamic, 5, 3});
  CHECK_THROWS_AS(broadcast_shapes({2}, {3}), Error);
  CHECK_THROWS_AS(element_count(Shape{1 << 16, 1 << 16}), Error);
}

}  // namespace
}  // namespace pare
