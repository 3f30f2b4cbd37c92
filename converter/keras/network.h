#pragma once

#include "converter/keras/call.h"

namespace pare::keras {

// The graph of a Sequential or a functional model.
class Network {
 public:
  // One output of one call of one of the model's parts.
  struct Port {
    size_t part;
    size_t call = 0;
    size_t output = 0;
  };
  struct End {
    // The layer's name, or the key where the model takes or gives a dict.
    std::string name;
    Port port;
  };

  Network(const Layer& model, Version version);

  // Both are in Keras's order.
  const std::vector<End>& inputs() const { return inputs_; }
  const std::vector<End>& outputs() const { return outputs_; }
  // The configuration of an input's InputLayer, or what stands in for that.
  Setting declaration_of(Port input) const;
  // The first output of the layer of that name. Fails with near matches.
  Port port_of(const std::string& name) const;
  const Layer& layer_at(Port port) const { return *model_.parts.at(port.part).layer; }

  // Gives a port its value, so that nothing before it is lowered.
  void feed(Port port, Flow value) { values_[{port.part, port.call}] = {value}; }
  // Lowers what those ends need, in the order in which Keras runs it.
  Flows evaluate(Context& context, const std::vector<End>& ends);

 private:
  using Node = std::pair<size_t, size_t>;
  using Resolver = std::function<Setting(Port)>;

  std::optional<Port> parse_port(const Setting& reference, bool is_end) const;
  void add_ends(const Setting& listed, const std::string& name, std::vector<End>& ends) const;
  Setting resolved(const Setting& value, const Resolver& resolve) const;
  Arguments arguments_of(Node node, const Resolver& resolve) const;
  std::vector<Node> missing_for(Node node) const;
  Setting value_at(const Context& context, Port port) const;
  void lower_with_needs(Context& context, Node root);
  Arguments keras2_arguments(const Setting& node, const Resolver& resolve) const;

  const Layer& model_;
  Version version_;
  bool is_sequential_;
  std::map<std::string, size_t> parts_;
  std::vector<End> inputs_;
  std::vector<End> outputs_;
  std::map<Node, Flows> values_;
};

// A model that is called as a layer.
Flows run_nested(Context& context, const Layer& model, const Arguments& arguments);

}  // namespace pare::keras
