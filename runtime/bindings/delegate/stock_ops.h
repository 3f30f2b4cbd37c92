#pragma once

#include <optional>

#include "runtime/bindings/delegate/stock_abi.h"
#include "runtime/model/model.h"

namespace pare::stock {

// Stock numbers types otherwise in memory than in files. Nothing for a type that stays with stock.
std::optional<DataType> type_of_number(int number);

// Fails for an op that is not worth taking, and for a version of it that may have unknown options.
Options options_of(const Node& node, const Registration& registration);

}  // namespace pare::stock
