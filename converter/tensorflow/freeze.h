#pragma once

#include <map>
#include <set>

#include "converter/tensorflow/cut.h"
#include "converter/tensorflow/source_file.h"

namespace pare {

// The part of a TensorFlow model between its inputs and outputs, with constants for its variables.
// A resource variable's readers still expect a handle: see `to_graph_def`.
struct FrozenGraph {
  tf::GraphDef graph;
  Ends ends;
  // The placeholders that are training flags or dropout rates, and what inference sets them to.
  std::map<std::string, std::string> inference_values;
  // The nodes that were variables. In a graph that came frozen, all constants count.
  std::set<std::string> variables;
  bool keeps_way_back = false;
};

// Cuts, and strips training leftovers, but leaves the variables. Enough to describe a model.
FrozenGraph select_graph(Source source, const SourceOptions& options);

// Fails if freezing would change what a run does, or if an option would have no effect.
FrozenGraph freeze(Source source, const SourceOptions& options);

// Ops of Pare's own. The first is a variable that is state, with its first value as a Const has it.
// The second is the same for weights that each run only masks. The third is a variable of a type
// that only seeds have.
inline constexpr std::string_view kStateOp = "StateVariable";
inline constexpr std::string_view kMaskedOp = "MaskedVariable";
inline constexpr std::string_view kSeedOp = "SeedVariable";

// The same, but state and tables stay, as Pare's own ops. `shared_state` names variables that are
// state because of another signature.
FrozenGraph freeze_to_convert(Source source, const SourceOptions& options,
                              const std::set<std::string>& shared_state);
// The variables that are state if these signatures are called in turns.
std::set<std::string> state_of_signatures(Source source, const std::vector<std::string>& keys);

// The bytes of a binary GraphDef that TensorFlow imports.
std::string to_graph_def(FrozenGraph frozen);

}  // namespace pare
