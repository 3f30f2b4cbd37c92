#pragma once

#include "runtime/base/buffer.h"

// A model's associated files, such as labels, are a zip archive appended to the flatbuffer. The
// archive's directory holds offsets, which change with the size of what comes before it.
namespace pare {

// The archive at the end of `file` as a zip file of its own, or a null buffer if there is none.
Buffer zip_trailer(const Buffer& file);

// A zip file, with its offsets adjusted for a place `position` bytes into a larger file.
Buffer relocate_zip(const Buffer& archive, size_t position);

}  // namespace pare
