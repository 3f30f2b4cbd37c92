#pragma once

#include "quantizer/quantize.h"
#include "tools/report/output.h"

namespace pare {

Json to_json(const QuantizeResult& result);
// Shows the `most_layers` worst layers, and ends with the scores.
void print_report(const QuantizeResult& result, size_t most_layers);

}  // namespace pare
