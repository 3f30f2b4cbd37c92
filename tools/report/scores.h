#pragma once

#include "tools/report/output.h"
#include "training/data/metrics.h"

namespace pare {

// What could not be measured is null.
Json to_json(const Scores& scores);
// One line per score. `reference` names the model that was compared with.
void print_scores(const Scores& scores, const std::string& reference);

}  // namespace pare
