#pragma once

#include <optional>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

// What an output holds, as far as the nodes that make it tell.
enum class OutputKind {
  // Rows from a softmax, or from its logarithm.
  kProbabilities,
  kLogProbabilities,
  // One row for each sample, which may be logits, an embedding or a regression.
  kVector,
  // Indices and truth values, which are right or wrong.
  kChoices,
  // From a sigmoid: all on one scale.
  kShares,
  // Any other numbers: pictures, boxes, features.
  kValues,
  // One of the four results of TFLite_Detection_PostProcess.
  kDetections,
};

struct OutputRole {
  OutputKind kind;
  // Whether the data decide which rows it has and in which order, as after a top-k or suppression.
  bool is_selection = false;
  // If it is made by joining tensors: the axis along which they lie.
  std::optional<int> joined_axis;
  // Whether it is a row that counts by how it differs from those of other inputs.
  bool is_embedding = false;
};

std::vector<OutputRole> output_roles(const Subgraph& graph);

// The real values that a detector's suppression chooses from, such as all boxes and their scores.
// Empty if the graph has no suppression.
std::vector<TensorId> detection_candidates(const Subgraph& graph);

// Places among a graph's outputs.
struct DetectionOutputs {
  size_t boxes;
  size_t classes;
  size_t scores;
};
std::optional<DetectionOutputs> detection_outputs(const Subgraph& graph);

}  // namespace pare
