#pragma once

#include <map>
#include <unordered_map>
#include <utility>

#include "runtime/ops/op.h"

namespace pare {

// The variables and tables of one interpreter. All of its subgraphs share them, by handle.
class Resources {
 public:
  struct Variable {
    Value value;
    bool is_assigned = false;
  };
  // From strings to int64, or the reverse. Only its first import counts.
  struct Table {
    bool is_filled = false;
    Array keys;
    Array values;
    // Each key's place, by its bytes.
    std::unordered_map<std::string_view, int64_t> places;
  };

  int32_t handle_of_variable(const std::string& container, const std::string& name) {
    const auto next = static_cast<int32_t>(handles_.size());
    return handles_.try_emplace({container, name}, next).first->second;
  }
  Variable& variable(int32_t handle) { return variables_[handle]; }
  Table& table(int32_t handle) { return tables_[handle]; }

  // True only the first time that it is asked about a subgraph.
  bool begins_initializer(int32_t subgraph) { return !std::exchange(has_run_[subgraph], true); }
  // The next run gives the variables their first values again.
  void reset() {
    for (auto& [subgraph, has_run] : has_run_) has_run = false;
    for (auto& [handle, variable] : variables_) variable.is_assigned = false;
  }

 private:
  std::map<std::pair<std::string, std::string>, int32_t> handles_;
  std::map<int32_t, Variable> variables_;
  std::map<int32_t, Table> tables_;
  std::map<int32_t, bool> has_run_;
};

}  // namespace pare
