#pragma once

#include "converter/pipeline/survey.h"
#include "tools/report/output.h"

// What `pare inspect` says of a TensorFlow source. `problem` is why it does not convert, if it does
// not.
namespace pare {

Json to_json(const Survey& survey, const std::optional<std::string>& problem);
void print_survey(const Survey& survey, const std::optional<std::string>& problem);

}  // namespace pare
