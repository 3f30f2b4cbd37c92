#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/array.h"
#include "schema/checkpoint.pb.h"

namespace pare {

// The prefix of the checkpoint that `path` means: a prefix, one of its files, or its folder.
std::optional<std::string> find_checkpoint(const std::string& path);

// A box within a tensor. A size of kDynamic stands for the whole axis.
struct Region {
  Shape start;
  Shape size;
};

// Variables' values by name, from a V1 or a V2 checkpoint.
class Checkpoint {
 public:
  // Errors name the checkpoint.
  static Checkpoint open(const std::string& path);
  // V2: `shard` gives the data file with a number, given also how many there are.
  static Checkpoint from_bundle(const Buffer& index, const std::function<Buffer(int, int)>& shard);
  // V1: each file is a table of slices.
  static Checkpoint from_slice_files(const std::vector<Buffer>& files);

  bool contains(const std::string& key) const { return variables_.contains(key); }
  std::vector<std::string> keys() const;
  // An object-based checkpoint's key for the variable of this name.
  std::optional<std::string> object_key(const std::string& name) const;

  // Verifies checksums, and joins the parts of a partitioned variable. Of the stored type.
  Array read(const std::string& key) const;
  Array read(const std::string& key, const Region& region) const;
  // Where the stored parts of a variable lie, in order.
  std::vector<Region> parts(const std::string& key) const;

 private:
  struct Part {
    Region region;
    std::function<Buffer()> load;
  };
  struct Variable {
    tf::DataType type;
    tf::TensorShape shape;
    std::vector<Part> parts;
  };

  std::map<std::string, Variable> variables_;
  std::map<std::string, std::string> object_keys_;
};

}  // namespace pare
