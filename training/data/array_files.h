#pragma once

#include "runtime/base/archive.h"
#include "training/data/input_adapter.h"
#include "training/data/npy.h"

// Samples as the rows of .npy, .npz and IDX files.
namespace pare {

struct MappedArray {
  Buffer file;
  NpyFile rows;
};

// An .npy or IDX file, plain or gzipped. Fails, before anything is unpacked, if it is neither or
// its rows do not suit the input.
MappedArray open_array(const Buffer& file, const InputAdapter& adapter);

// Whether a zip file holds arrays, and not photos.
bool is_npz(const std::vector<ZipMember>& members);
// An array for each of the model's inputs, whose adapters these are.
std::vector<MappedArray> open_npz(const std::vector<ZipMember>& members, const Model& model,
                                  const std::vector<InputAdapter>& adapters);

}  // namespace pare
