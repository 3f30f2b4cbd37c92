#pragma once

#include "converter/tensorflow/dataflow.h"

namespace pare {

// The scalar placeholders and boolean variables that switch between training and inference, each
// with its value in inference. One is such a flag if that value takes random numbers out of the
// outputs, or puts stored statistics in place of a batch's own. Names play no part.
Dataflow::Assumptions find_training_flags(const Dataflow& flow);

}  // namespace pare
