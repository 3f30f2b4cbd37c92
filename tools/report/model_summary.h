#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/model/model.h"
#include "tools/report/output.h"

namespace pare {

// A graph's inputs and outputs, with their types, shapes and quantization.
Json ends_to_json(const Subgraph& graph);
void print_ends(const Subgraph& graph);
// The same for each signature, with their keys in place of their names if there are several.
Json signature_ends_to_json(const Model& model);
void print_signatures(const Model& model);

// What else `pare inspect` says of a .tflite model.
struct ModelSummary {
  // A node with constant weights, or one that looks up a table.
  struct WeightedLayer {
    std::string name;
    std::string op;
    Shape shape;
    int64_t weights;
    int64_t zeros;
    // The type in the file, and whether it is sparse there.
    std::string storage;
    int64_t multiplies;
    // float32, dynamic, or the integer type of its input.
    std::string activations;
    int bits;
    // Weights that share a scale, if that is less than a row.
    int block;

    double sparsity() const;
    // Such as "int4 in blocks of 32".
    std::string describe_storage() const;
  };

  std::map<std::string, int> op_counts;
  std::vector<std::string> unrunnable_ops;
  std::vector<WeightedLayer> layers;
  std::vector<std::string> signatures;
  std::vector<std::string> metadata;
  size_t subgraphs;

  static ModelSummary of(const Model& model);

  int64_t weights() const;
  int64_t multiplies() const;
  // The share of zeros among all layers' weights.
  double sparsity() const;
  Json to_json() const;
  void print() const;
};

}  // namespace pare
