#include "quantizer/grid.h"

#include "tests/support/catch.h"

namespace pare::testing {
namespace {

TEST_CASE("a grid holds zero exactly, and spans its range") {
  const Grid relu6 = Grid::covering({0, 6});
  CHECK(relu6.scale == Approx(6.0 / 255));
  CHECK(relu6.zero_point == 0);
  CHECK(Grid::covering({2, 6}) == relu6);
  CHECK(Grid::covering({-6, -2}).zero_point == 255);
  const Grid uneven = Grid::covering({-1, 4});
  CHECK(uneven.zero_point == 51);
  CHECK(uneven.range().max == Approx(4));
}

TEST_CASE("a range of nothing but zero still gets a scale that kernels can divide by") {
  CHECK(std::isnormal(Grid::covering({0, 0}).scale));
  CHECK(std::isnormal(Grid::symmetric(0).scale));
}

TEST_CASE("int8 and uint8 have one grid, with zero points 128 apart") {
  const Grid weights = Grid::symmetric(2.54F);
  CHECK(weights.scale == Approx(0.02));
  CHECK(weights.as(DataType::kInt8).zero_point() == 0);
  CHECK(weights.as(DataType::kUInt8).zero_point() == 128);
}

}  // namespace
}  // namespace pare::testing
