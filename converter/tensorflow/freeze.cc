#include "converter/tensorflow/freeze.h"

#include <algorithm>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/resources.h"
#include "converter/tensorflow/strip_training.h"
#include "converter/tensorflow/variables.h"
#include "runtime/base/limits.h"
#include "runtime/base/log.h"

namespace pare {
namespace {

std::vector<std::string> tensors_of(const std::vector<End>& ends) {
  std::vector<std::string> tensors;
  for (const End& end : ends) tensors.push_back(end.tensor);
  return tensors;
}

bool has_variables(const tf::GraphDef& graph) {
  return std::ranges::any_of(graph.node(), is_variable);
}

}  // namespace

FrozenGraph select_graph(Source source, const SourceOptions& options) {
  drop_references(*source.meta.mutable_graph_def());
  Ends ends = cut_graph(source.meta, options);
  FrozenGraph frozen{std::move(*source.meta.mutable_graph_def()), std::move(ends)};
  strip_training(frozen.graph, tensors_of(frozen.ends.outputs), tensors_of(frozen.ends.inputs));
  return frozen;
}

FrozenGraph freeze(Source source, const SourceOptions& options) {
  const std::string checkpoint =
      options.checkpoint.empty() ? source.checkpoint : options.checkpoint;
  tf::GraphDef& whole = *source.meta.mutable_graph_def();
  const RestoreSources sources =
      has_variables(whole) ? find_restore_sources(whole, GraphIndex(whole)) : RestoreSources();
  FrozenGraph frozen = select_graph(std::move(source), options);
  if (has_variables(frozen.graph)) {
    require(!checkpoint.empty(),
            "the graph has variables, such as '{}', whose values are in a checkpoint. Name it with "
            "--checkpoint",
            std::ranges::find_if(frozen.graph.node(), is_variable)->name());
    freeze_variables(frozen.graph, sources, Checkpoint::open(checkpoint), options);
  } else if (!options.checkpoint.empty() || options.moving_averages) {
    log_warning("the outputs need no variables, so no checkpoint is read");
  }
  return frozen;
}

std::string to_graph_def(FrozenGraph frozen) {
  pass_values_for_resources(frozen.graph);
  require(frozen.graph.ByteSizeLong() <= limits::kModelBytes,
          "the frozen graph would be over protobuf's limit of 2 GiB. Freeze a part of it with "
          "--output");
  return frozen.graph.SerializeAsString();
}

}  // namespace pare
