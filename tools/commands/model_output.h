#pragma once

#include <optional>
#include <string>

#include "runtime/base/buffer.h"

// Where a command puts its model: in a .tflite file, or in a C array if the path ends as a C or C++
// source does.
namespace pare {

// The header that is written beside such a source. Nothing for any other path.
std::optional<std::string> header_beside(const std::string& path);

// Fails for the path of a header, and if the header beside a source cannot be written or is someone
// else's.
void require_model_path(const std::string& path);

// `file` is the .tflite file. Writes all or nothing.
void write_model(const std::string& path, const Buffer& file);

}  // namespace pare
