#pragma once

#include <map>
#include <string>

#include "runtime/model/model.h"

// The files that standard metadata names, which are a zip archive at the end of the model's file.
namespace pare {

using AttachedFiles = std::map<std::string, std::string>;

// By name. Fails if the archive is damaged or too large.
AttachedFiles attached_files(const Model& model);
// In place of all that the model has.
void set_attached_files(Model& model, const AttachedFiles& files);

}  // namespace pare
