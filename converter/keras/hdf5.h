#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/base/array.h"

namespace pare::keras {

// The arrays and the text attributes of an HDF5 file, by their paths, such as
// "layers/dense/vars/0". An optimizer's state is left out.
struct Hdf5Contents {
  // Their bytes are mostly those of the file, and so may be unaligned.
  std::map<std::string, Array> arrays;
  // Each is a list of texts, under "PATH@NAME".
  std::map<std::string, std::vector<std::string>> attributes;
};

bool is_hdf5(const Buffer& file);

// The HDF5 library crashes or hangs on some damaged files, so it runs in a child process. Fails for
// a link or an array that leads out of the file.
Hdf5Contents read_hdf5(const Buffer& file);

// What that child sends. A record is its kind, a path, and then numbers and texts.
enum class Hdf5Record { kEnd, kProblem, kAttribute, kArrayInFile, kArrayHere, kStrings };
// In hdf5_walk.cc. The records of all that the file holds.
std::string describe_hdf5(const Buffer& file);

}  // namespace pare::keras
