#pragma once

#include <string>
#include <vector>

#include "converter/source_options.h"
#include "schema/meta_graph.pb.h"

namespace pare {

// An input or an output of the model.
struct End {
  // What the model calls it: the name as the user typed it, or a signature's key.
  std::string name;
  // Where it is in the graph.
  std::string tensor;
};

struct Ends {
  std::string signature_key = "serving_default";
  // Those that the user or a signature named. Each is a Placeholder, with the shape asked for.
  std::vector<End> inputs;
  std::vector<End> outputs;
  // Whether other placeholders that the outputs need may become inputs too.
  bool infers_inputs = true;
  // The placeholders that stand for the outputs of iterators and queues.
  std::vector<End> pipeline_outputs;
  std::optional<int32_t> batch;
  // Whether the user asked for any size to be dynamic.
  bool has_dynamic_sizes = false;

  // What the model calls a placeholder that nobody named.
  std::string name_of(const std::string& placeholder) const;
};

// Settles the inputs and outputs. Puts a Placeholder at each input and in place of each input
// pipeline, and a Const at each binding.
Ends cut_graph(tf::MetaGraphDef& meta, const SourceOptions& options);

// Gives an unknown first dimension the size `batch`, if any. Returns whether all others are known.
bool settle_batch(std::optional<Shape>& shape, std::optional<int32_t> batch);

// The keys of the signatures that a user may choose.
std::vector<std::string> signature_keys(const tf::MetaGraphDef& meta);
// The keys of one's inputs. Fails if there is no such signature.
std::vector<std::string> input_keys(const tf::MetaGraphDef& meta, const std::string& signature);

}  // namespace pare
