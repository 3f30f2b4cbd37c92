#include "converter/tensorflow/likely_ends.h"

#include <algorithm>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/zones.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

bool is_optimizer_step(const std::string& op) { return op.find("Apply") != std::string::npos; }

bool is_bookkeeping(const tf::NodeDef& node) {
  const std::string& op = node.op();
  if (is_optimizer_step(op) || op.starts_with("Assign") || op.starts_with("Save") ||
      op.starts_with("Restore") || op.ends_with("Summary") || op.ends_with("Grad") ||
      op.starts_with("QueueEnqueue") ||
      is_one_of(op, "NoOp Assert ControlTrigger L2Loss MakeIterator")) {
    return true;
  }
  return std::ranges::any_of(split(node.name(), '/'), [](const std::string& scope) {
    return scope == "gradients" || scope.starts_with("gradients_");
  });
}

// A lone boolean steers the computation, and is not what it works on.
bool is_data_source(const tf::NodeDef& node) {
  if (node.op() != "Placeholder") return is_input_pipeline(node);
  const std::optional<Shape> shape = output_shape(node, 0);
  return value_type(node) != tf::DT_BOOL || (shape && !shape->empty());
}

int output_count(const tf::NodeDef& node) {
  const Attributes attributes(node);
  if (node.op() == "TFLite_Detection_PostProcess") return 4;
  if (node.op() == "TopKV2") return 2;
  if (const tf::AttrValue* types = attributes.find("Tout"))
    return std::max(types->list().type_size(), 1);
  return std::clamp(attributes.integer(node.op() == "Unpack" ? "num" : "num_split", 1), 1, 1024);
}

class Search {
 public:
  explicit Search(const GraphIndex& graph)
      : graph_(graph),
        order_(graph.sorted()),
        from_data_(graph.size()),
        for_training_(graph.size()),
        from_labels_(graph.size()) {
    for (const int node : order_) {
      from_data_[node] = is_data_source(*graph[node].def) || reads_any(node, from_data_);
      for_training_[node] = is_bookkeeping(*graph[node].def) || reads_any(node, for_training_);
    }
    if (std::ranges::any_of(order_, [&](int node) { return is_optimizer_step(graph[node].op()); }))
      mark_what_needs_labels();
  }

  std::vector<Port> outputs() const {
    std::vector<bool> is_read(graph_.size());
    std::vector<bool> serves_inference(graph_.size());
    std::vector<bool> meets_labels(graph_.size());
    for (const int node : order_) {
      for (const int control : graph_[node].controls) {  // such as the guard of an assert
        if (!for_training_[node]) is_read[control] = true;
      }
      for (const Port& port : graph_[node].inputs) {
        is_read[port.node] = true;
        if (is_candidate(node) && !gives_sizes(node)) serves_inference[port.node] = true;
        if (from_labels_[node] && !is_bookkeeping(*graph_[node].def))
          meets_labels[port.node] = true;
      }
    }
    const std::vector<Port> unread = select([&](int node) { return !is_read[node]; });
    return !unread.empty() ? unread : select([&](int node) {
      return meets_labels[node] && !serves_inference[node] && !gives_sizes(node);
    });
  }

 private:
  bool reads_any(int node, const std::vector<bool>& marks) const {
    return std::ranges::any_of(graph_[node].inputs, [&](Port port) { return marks[port.node]; });
  }
  bool gives_sizes(int node) const {
    return is_one_of(graph_[node].op(), "Shape ShapeN Size Rank");
  }
  bool is_candidate(int node) const {
    return from_data_[node] && !for_training_[node] && !from_labels_[node];
  }

  // In a training graph, labels are the data that never passes through a layer.
  void mark_what_needs_labels() {
    std::vector<int> layers;
    for (const int node : order_) {
      if (!for_training_[node] && mentions(graph_[node].op(), "Conv MatMul LSTM GRU Einsum"))
        layers.push_back(node);
    }
    const std::vector<bool> feeds_layer = graph_.ancestors(layers, false);
    for (const int node : order_) {
      const auto is_label_output = [&](Port port) {
        return is_input_pipeline(*graph_[port.node].def) && port.output > 0 && !feeds_layer[node];
      };
      from_labels_[node] = (is_data_source(*graph_[node].def) && !feeds_layer[node]) ||
                           reads_any(node, from_labels_) ||
                           std::ranges::any_of(graph_[node].inputs, is_label_output);
    }
  }

  template <typename Wanted>
  std::vector<Port> select(const Wanted& wanted) const {
    const Zones zones(graph_);
    std::vector<Port> ports;
    std::vector<Port> loop_results;  // every loop variable has an Exit, wanted or not
    for (int node = 0; node < graph_.size(); ++node) {
      const tf::NodeDef& def = *graph_[node].def;
      if (!is_candidate(node) || !wanted(node) || is_data_source(def) ||
          zones.of_port({node, 0}) != Zones::kOutermost)
        continue;
      for (int output = 0; output < output_count(def); ++output)
        (def.op() == "Exit" ? loop_results : ports).push_back({node, output});
    }
    return ports.empty() ? loop_results : ports;
  }

  const GraphIndex& graph_;
  std::vector<int> order_;
  std::vector<bool> from_data_;
  std::vector<bool> for_training_;
  std::vector<bool> from_labels_;
};

}  // namespace

std::vector<Port> likely_outputs(const GraphIndex& graph) { return Search(graph).outputs(); }

}  // namespace pare
