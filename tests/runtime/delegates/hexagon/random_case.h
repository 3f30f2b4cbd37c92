#pragma once

#include <map>
#include <random>

#include "tests/support/graphs.h"

namespace pare::testing {

// Makes the sessions that open from now on use this architecture's skel, or the one that traps on
// misaligned access.
void choose_skel(const char* architecture);
void choose_strict_skel();

// A seeded graph of 8-bit tensors. The interpreter infers the shapes of nodes' outputs.
class RandomCase {
 public:
  explicit RandomCase(int seed) : random_(seed) {}

  int between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }
  bool coin() { return between(0, 1) == 1; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }
  // Evenly spread on a logarithmic scale.
  float factor(float least, float most);
  // Few, many, and on both sides of each width that the kernels care about.
  int channels() {
    return pick({1, 2, 3, 4, 5, 8, 16, 17, 24, 31, 32, 33, 64, 96, 127, 128, 129, 200});
  }
  Shape shape(int rank);
  Activation activation();
  Padding padding() { return coin() ? Padding::SAME : Padding::VALID; }
  // With any zero point, the extremes too.
  Quantization grid(float scale);
  Quantization grid() { return grid(factor(0.01F, 0.1F)); }

  TensorId input(const Shape& shape, const Quantization& grid);
  TensorId constant(const Shape& shape, const Quantization& grid);
  TensorId constant(Array values) {
    return graph().add_tensor(Tensor::constant(std::move(values)));
  }
  TensorId ints(Ints values) { return constant(Array::vector(std::move(values))); }
  // Adds a node, and makes its outputs the graph's. Returns the first.
  TensorId node(Op op, std::vector<TensorId> inputs, Quantization grid, Options options = {},
                int outputs = 1);

  Subgraph& graph() { return model.main(); }
  Tensor& tensor(TensorId id) { return graph().tensors[id]; }

  Model model{.subgraphs = {Subgraph()}};
  std::vector<Array> inputs;
  // Of the weights of layers, the share that is pruned.
  float zeros = 0;

 private:
  Array bytes(const Shape& shape);

  std::mt19937 random_;

 public:
  // Of the tensors that are added next.
  DataType type = coin() ? DataType::kUInt8 : DataType::kInt8;
};

// Builds `count` cases. Each must run wholly on every skel, and equal the reference in every byte.
// Returns how many nodes each kernel has run.
std::map<std::string, int> require_exact(int count, const std::function<void(RandomCase&)>& make);

}  // namespace pare::testing
