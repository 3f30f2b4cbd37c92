#pragma once

#include <map>
#include <string>

#include "runtime/interpreter/interpreter.h"
#include "tools/report/output.h"

namespace pare {

// Which backends ran a model's nodes.
struct Placement {
  std::map<std::string, int> counts;
  // One line for each node that the chosen backend refused, with the reason.
  std::vector<std::string> fallbacks;
  // What each backend really runs on, where its name leaves that open.
  std::map<std::string, std::string> devices;
  bool emulated = false;

  // Under "auto", only nodes that end up on the reference kernels count as fallbacks.
  static Placement of(Interpreter& interpreter, const std::string& backend);

  // Adds the nodes of another graph.
  void merge(const Placement& other);

  // Such as "xnnpack 29, reference 1".
  std::string summary() const;
  // Sets "backends", "devices" and "emulated".
  void add_to(Json& result) const;
  // Logs the devices, the summary and the fallbacks. Returns false if `strict` forbids those.
  bool report(bool strict) const;
};

}  // namespace pare
