#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "schema/graph.pb.h"

namespace pare {

// What the outputs of a graph lead back to, with calls inlined and both kinds of control flow in
// one form. It says what a run does, given the values of some scalars, without converting anything.
class Dataflow {
 public:
  static constexpr int kNone = -1;

  enum class Kind {
    // The node's own op.
    kOp,
    // Its first input, unchanged.
    kCopy,
    // The first input chooses among the others: 0 takes the second, and so on. Any other value
    // takes
    // the last.
    kChoice,
    // A loop's variable, whose first input is its first value.
    kCarried,
  };

  // Steps are numbered. An input comes before its reader, except on a loop's way back.
  struct Step {
    Kind kind = Kind::kOp;
    tf::NodeDef* def = nullptr;
    std::vector<int> inputs;
    // Steps that must run first, whose values are not read.
    std::vector<int> controls;
    bool in_function = false;

    const std::string& op() const { return (def ? *def : tf::NodeDef::default_instance()).op(); }
  };

  // What is known of a step in one run.
  struct Fact {
    // All of its elements lie within these.
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();
    // Whether it is arithmetic on a boolean, and so may switch a term off.
    bool from_boolean = false;
    // The step of the variable whose handle or value this is, or was before a loop.
    int variable = kNone;
    // Whether it is that still.
    bool is_as_stored = false;
    bool runs = false;
    bool affects_outputs = false;

    bool is_known() const { return low == high; }
    bool is(double value) const { return low == value && high == value; }
  };

  // Values for some steps. NaN stands for any value.
  using Assumptions = std::map<int, double>;

  // The graph must outlive it.
  Dataflow(tf::GraphDef& graph, const std::vector<std::string>& outputs);

  int size() const { return static_cast<int>(steps_.size()); }
  const Step& operator[](int step) const { return steps_[step]; }
  // One fact for each step. `also_needed` are steps that count as outputs too.
  std::vector<Fact> run(const Assumptions& assumptions,
                        const std::vector<int>& also_needed = {}) const;
  // The step that makes the value which this one only hands on.
  int origin(int step) const {
    while (steps_[step].kind == Kind::kCopy) step = steps_[step].inputs[0];
    return step;
  }

 private:
  std::vector<Step> steps_;
  std::vector<int> outputs_;
};

}  // namespace pare
