#pragma once

#include "tools/report/output.h"
#include "training/data/gate.h"

namespace pare {

// What could not be measured is null.
Json to_json(const Scores& scores);
// Such as "mAP", and "31.2%".
std::string label_of(Metric metric);
std::string format_score(Metric metric, double value);
// One line per score. `reference` names the model that was compared with.
void print_scores(const Scores& scores, const std::string& reference);

Json to_json(const std::vector<Judgement>& outputs);
// Null if nothing was measured.
Json to_json(const Check& check);
// Each output's loss, with its uncertainty and its limit.
void print_losses(const std::vector<Judgement>& outputs);
void print_check(const Check& check, const std::string& reference);

}  // namespace pare
