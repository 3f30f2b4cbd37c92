
#include <cmath>

#include "tests/runtime/delegates/simd/network.h"
#include "tests/support/catch.h"

namespace pare::testing {
namespace {

TEST_CASE("Pooling and means are right") {
  const Padding padding = GENERATE(Padding::SAME, Padding::VALID);
  for_each_type([&](Network& n) {
    const TensorId x = n.input({2, 8, 35, 7});
    std::vector<TensorId> outputs = {n.mean(x, true), n.mean(x, false)};
    for (const Op op : {Op::AVERAGE_POOL_2D, Op::MAX_POOL_2D}) {
      for (const Slide slide :
           {Slide{3, 3, 1, padding}, Slide{3, 3, 2, padding}, Slide{2, 2, 2, padding},
            Slide{4, 5, 3, padding}, Slide{8, 35, 35, padding}})
        outputs.push_back(n.pool(op, x, slide));
    }
    check(n.model(outputs));
  });
}

TEST_CASE("The usual pooling windows are right on wide images, and a NaN hides no other value") {
  const Padding padding = GENERATE(Padding::SAME, Padding::VALID);
  for_each_type([&](Network& n) {
    const TensorId x = n.input({1, 9, 37, 6});
    check(n.model({n.pool(Op::MAX_POOL_2D, x, {2, 2, 2, padding}),
                   n.pool(Op::MAX_POOL_2D, x, {3, 3, 2, padding}),
                   n.pool(Op::AVERAGE_POOL_2D, x, {3, 3, 1, padding})}));
  });
  Network n(DataType::kFloat32);
  const auto model = n.model({n.pool(Op::MAX_POOL_2D, n.input({1, 2, 2, 1}), {2, 2, 2})});
  const Array values = Array::of<float>({1, 2, 2, 1}, {NAN, 5, 1, 2});
  CHECK(largest_difference(Interpreter(model, on_simd()).run({values}),
                           Interpreter(model).run({values})) == 0);
}

TEST_CASE("Enlarging is right in every mode") {
  const int mode = GENERATE(0, 1, 2);
  for_each_type([&](Network& n) {
    std::vector<TensorId> outputs;
    for (const TensorId x : {n.input({2, 5, 11, 6}), n.input({1, 1, 1, 3})}) {
      for (const TensorId size : {n.ints({2}, {10, 22}), n.ints({2}, {3, 37})}) {
        outputs.push_back(
            n.move(Op::RESIZE_BILINEAR, {x, size},
                   Options::make(fb::CreateResizeBilinearOptions, 0, 0, mode == 1, mode == 2)));
        outputs.push_back(
            n.move(Op::RESIZE_NEAREST_NEIGHBOR, {x, size},
                   Options::make(fb::CreateResizeNearestOptions, mode == 1, mode == 2)));
      }
    }
    check(n.model(outputs));
  });
}

TEST_CASE("Joining, splitting, slicing and padding move values exactly") {
  for_each_type([&](Network& n) {
    const TensorId x = n.input({2, 6, 19, 8});
    std::vector<TensorId> outputs = n.split(x, 2);
    outputs.insert(
        outputs.end(),
        {n.concat({x, x, n.input({2, 6, 19, 3})}), n.pad(x, {0, 0, 2, 1, 0, 3, 4, 1}),
         n.pad(n.pad(x, {0, 0, 1, 0, 1, 0, 0, 0}), {0, 0, 1, 2, 3, 4, 0, 0}),
         n.move(Op::SLICE, {x, n.ints({4}, {0, 1, 2, 4}), n.ints({4}, {2, 4, 17, 3})}),
         n.move(Op::STRIDED_SLICE, {x, n.ints({4}, {0, 1, 0, 0}), n.ints({4}, {2, 6, 19, 8}),
                                    n.ints({4}, {1, 3, 2, 1})}),
         n.move(Op::RESHAPE, {n.input({2, 1, 1, 9}), n.ints({2}, {2, 9})})});
    check(n.model(outputs), 0);
  });
}

TEST_CASE("Layers look through the padding before them") {
  for_each_type([&](Network& n) {
    const TensorId x = n.pad(n.input({1, 9, 20, 5}), {0, 0, 4, 1, 0, 5, 0, 0});
    CHECK(check(n.model({n.depthwise(x, {3, 3, 2, Padding::VALID}), n.depthwise(x, {3, 3}),
                         n.conv(x, 6, {3, 3, 2})}))[0] == "fused");
    CHECK(check(n.model({n.conv(x, 3), n.pool(Op::MAX_POOL_2D, x, {2, 2})}))[0] == "copy");
  });
}

}  // namespace
}  // namespace pare::testing
