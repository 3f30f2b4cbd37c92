#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

// Multiplying by a mask, as TF-MOT does, turns negative weights into -0.0, and the sparse format
// can only leave out +0.0. One bit per zero in the model's metadata lets both be left out and
// still come back exactly. Runtimes ignore it: the sign of a zero weight changes no sum.
class ZeroSigns {
 public:
  // Moves the record out of the model's metadata.
  static ZeroSigns take_from(Model& model);
  void store_in(Model& model) const;

  // What `add` adds to a file for a tensor with this many zeros.
  static size_t bytes_for(size_t zeros);
  void add(const Array& values);
  // `values` with the signs that were added for them, if any were.
  Array restore(const Array& values);

 private:
  struct Entry {
    // Of the values with all zeros positive, so that no name or id needs to stay the same.
    uint64_t fingerprint;
    std::string bits;
  };
  std::vector<Entry> entries_;
};

// 1 for each element that is not zero. With `by_bits`, -0.0 is not zero.
std::vector<uint8_t> find_nonzeros(const Array& values, bool by_bits);

}  // namespace pare
