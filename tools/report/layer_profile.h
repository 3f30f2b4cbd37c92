#pragma once

#include "runtime/interpreter/interpreter.h"
#include "tools/report/output.h"

namespace pare {

// The report of each node of the main graph, with its least time over `runs` runs. That includes
// the nodes that it calls.
std::vector<NodeReport> least_times(Interpreter& interpreter, int runs);

// Where each of a model's nodes ran, and what it cost.
class LayerProfile {
 public:
  LayerProfile(Interpreter& interpreter, int runs, bool timed);

  // Sums over all nodes.
  std::map<std::string, int64_t> counters() const;
  Json to_json() const;
  void print() const;

 private:
  struct TimedLayer {
    std::string name;
    std::string op;
    NodeReport report;
  };

  std::vector<TimedLayer> layers_;
  // False under an emulator, whose times say nothing about the device.
  bool timed_;
};

}  // namespace pare
