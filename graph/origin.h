#pragma once

#include <map>
#include <optional>

#include "runtime/model/model.h"

// Converting transposes a model's variables and folds some into others. An origin says which
// variable a constant comes from, and if asked, how: enough to go the way back.
namespace pare {

struct Origin {
  // One step of constant folding.
  struct Fold {
    Node node;
    // With their data and their own origins. An absent operand has no data.
    std::vector<Tensor> operands;
    std::vector<Tensor> results;
    size_t result;
  };

  // The variable that gives the constant its size.
  std::string variable;
  // At most one of these is set, and only if the way back is kept: the variable's own values, or
  // the last step that led here.
  std::optional<Array> values;
  std::optional<Fold> fold;

  static std::shared_ptr<const Origin> of_variable(std::string name, const Array& values,
                                                   bool keeps_way_back);
  // Null if no operand has an origin.
  static std::shared_ptr<const Origin> of_fold(Fold fold);
};

bool has_way_back(const Tensor& tensor);

// Gives each constant that has an origin the name of its variable.
void name_after_variables(Subgraph& graph);

struct RestoredVariables {
  // By name, in the source's layout. Only those that had to change.
  std::map<std::string, Array> values;
  // The names of the constants that no values of the variables would give.
  std::vector<std::string> lost;
};

// The variables from which converting would make these float32 constants, whose data has changed
// since. Zeros stay exact. What was folded into weights, such as a batch norm's scale, stays as it
// was, and a change of a bias goes to the moving mean if there is one.
RestoredVariables restore_variables(std::vector<Tensor> constants);

}  // namespace pare
