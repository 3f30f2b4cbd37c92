#pragma once

#include "runtime/model/model.h"
#include "tools/report/output.h"

namespace pare {

// What a model's file says about its use: the standard metadata, the attached files and the
// preprocessing that Pare applies. Fails if one of them is damaged.
Json metadata_to_json(const Model& model);
void print_metadata(const Json& report);

}  // namespace pare
