#pragma once

#include <string>
#include <vector>

namespace pare {

// What a command writes.
enum class Product {
  kTflite,
  kGraphDef,
  kGraphviz,
  kRecipe,
  // An .npz file of variables.
  kWeights,
  // Reports, which speak of one run.
  kPage,
  kJUnit,
  // Folders: of out0.npy, ..., and of a layer with its inputs and output.
  kArrays,
  kLayer,
};

// The files that a command line names.
struct CommandFiles {
  struct Output {
    std::string flag;
    std::string path;
    Product product;
  };

  std::vector<std::string> inputs;
  std::vector<Output> outputs;

  // Fails if an output would replace another output or an input of another kind, or cannot be
  // written. A model may be changed in place.
  void require_safe() const;
  // Replaces an earlier run's reports with ones that say that this run has not ended, so that none
  // still passes if it fails or is killed. Leaves all other files alone.
  void void_reports() const;
};

// The files PREFIX0.npy, PREFIX1.npy, ... in a folder, in no order.
std::vector<std::string> numbered_arrays(const std::string& folder, const std::string& prefix);

// Whether it is a regular file with these bytes at that place.
bool has_at(const std::string& path, size_t offset, std::string_view expected);

// Whether the paths lead to one file, which need not exist yet.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace pare
