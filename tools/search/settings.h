#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quantizer/options.h"
#include "tools/report/output.h"

namespace pare {

// One way to compress a model: pruning, and then quantization. The names are those of the flags.
struct Settings {
  double sparsity = 0;
  bool structured = false;
  // Absent for float32.
  std::optional<Scheme> type;
  int bits = 8;
  int block = kBlockUnit;
  bool per_tensor = false;
  bool allow_float = false;
  // As `--node` takes them.
  std::vector<std::string> node;

  bool operator==(const Settings&) const = default;

  // By flag, without those that are as by default. It always has the type.
  Json to_json() const;
  // Such as "25% structured, int8, 3 nodes finer".
  std::string describe() const;
};

}  // namespace pare
