#pragma once

#include <map>
#include <string>

#include "graph/ops.h"

namespace pare {

// A value that lasts from one run to the next. It is read once, when a run starts, and written
// once, when it ends. All between is plain dataflow, which rewrites and delegates can work on.
class State {
 public:
  Wire read() const;
  // Does nothing if `value` is what was read.
  void write(Wire value) const;

 private:
  friend class Initializer;
  State(Wire handle, const Array& first);

  Wire handle_;
  Wire value_;
};

// Gives a file's variables and tables their first values, once for all of its signatures.
class Initializer {
 public:
  // Variables of one name are one variable.
  State variable(Builder& builder, const std::string& name, const Array& first);

  // The value of each of `queries` in a table, or `fallback`. Keys are strings or integers.
  Wire look_up(Wire queries, const Array& keys, const Array& values, Wire fallback);

  // Adds the subgraph that does it, if there is anything to do. Each signature's graph calls that
  // on the interpreter's first run.
  void add_to(Model& model) const;

 private:
  struct Table {
    Array keys;
    Array numbers;
  };

  Wire find_strings(Wire queries, const Table& table, Wire fallback);

  std::map<std::string, Array> variables_;
  std::vector<Table> tables_;
};

}  // namespace pare
