#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/api/backends.h"
#include "tools/html/page.h"

// The parts that every command's page has.
namespace pare {

// Where a model's nodes run.
struct NodePlaces {
  std::vector<NodeReport> nodes;
  bool timed = false;
  // How they were measured, or why not.
  std::string method;

  // Runs the model on seeded inputs. One that cannot run gets its nodes listed all the same.
  static NodePlaces measure(const Model& model, const BackendChoice& backend);
  // All but the nodes that unpack weights, with this word for their backend.
  static NodePlaces unmeasured(const Model& model, const std::string& backend, std::string method);
};

// A share of the root mean square for each layer that has one, by the layer's name.
struct ErrorColumn {
  std::string heading;
  std::map<std::string, double> by_layer;
};

// A table of each layer's zeros, errors and time, and the graph coloured by backend.
void add_model_sections(Page& page, const Model& model, const NodePlaces& places,
                        const std::vector<ErrorColumn>& errors = {});

}  // namespace pare
