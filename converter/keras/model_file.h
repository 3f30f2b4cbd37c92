#pragma once

#include <functional>

#include "converter/keras/hdf5.h"
#include "converter/keras/layer.h"

namespace pare::keras {

// A Keras model with its weights. Nothing in a file is ever run.
struct ModelFile {
  Version version;
  std::shared_ptr<Layer> model;
};

// By content: an HDF5 file, a zip archive, or a .keras archive that is unpacked into a folder.
bool is_model_file(const std::string& path);
ModelFile load_model_file(const std::string& path);
// The same for the bytes of a file.
ModelFile parse_model_file(const Buffer& file);

// Gives a member of a .keras archive by its name, or a null buffer if there is none.
using Members = std::function<Buffer(const std::string&)>;

// In weights_by_path.cc. A .keras file keeps each layer's weights under the path of attributes that
// leads to it, and each vocabulary in a member of that path.
void bind_weights_by_path(const ModelFile& file, const Hdf5Contents& stored,
                          const Members& members);
// In weights_in_order.cc. An .h5 file has one list of weights for each of the model's own layers.
void bind_weights_in_order(const ModelFile& file, const Hdf5Contents& stored);

// For a layer whose weights are not those that its configuration calls for.
[[noreturn]] void fail_for_weights(const Layer& layer, size_t needed, size_t stored);

}  // namespace pare::keras
