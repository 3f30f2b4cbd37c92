#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/edit.h"
#include "graph/ops.h"
#include "runtime/api/backends.h"

namespace pare::testing {

// A model of the nodes that `make` adds; it returns the outputs.
Model build(const std::function<Wires(Builder&)>& make);

Wire float_input(Builder& builder, const Shape& shape);
Array random_floats(const Shape& shape, uint64_t seed, float low = -1, float high = 1);
// A constant of random floats, different on each call.
Wire random_weights(Wire near, const Shape& shape);

Wire conv(Wire x, Wire filter, Wire bias, Padding padding = Padding::SAME, int stride = 1,
          Activation activation = Activation::NONE, int dilation = 1);
Wire depthwise(Wire x, Wire filter, Wire bias, Padding padding = Padding::SAME, int stride = 1,
               Activation activation = Activation::NONE, int dilation = 1);

// Outputs, as stored, for seeded inputs.
std::vector<Array> run_seeded(const Model& model, const std::string& backend = "reference",
                              uint64_t seed = 1);
// The backend of each node that runs, in order.
std::vector<std::string> backends_of(const Model& model, const std::string& backend);
// The main graph's ops in order, such as "CONV_2D RELU".
std::string ops_of(const Model& model);

// Fails the test unless types and shapes match, and no value is further off than `tolerance`.
void require_close(const std::vector<Array>& got, const std::vector<Array>& expected,
                   double tolerance);

}  // namespace pare::testing
