#pragma once

#include "quantizer/options.h"
#include "tools/commands/training_flags.h"

namespace pare {

// --input-type and --output-type.
inline void declare_end_types(Flags& flags, QuantizeOptions& options, const std::string& help) {
  const std::vector<std::pair<std::string, DataType>> types = {{"float", DataType::kFloat32},
                                                               {"float32", DataType::kFloat32},
                                                               {"uint8", DataType::kUInt8},
                                                               {"int8", DataType::kInt8},
                                                               {"int16", DataType::kInt16}};
  declare_choice(flags, "--input-type", options.input_type, types, help);
  declare_choice(flags, "--output-type", options.output_type, types, help);
}

}  // namespace pare
