#pragma once

#include "converter/lowering/call.h"

namespace pare {

// TensorFlow removes a box whose overlap is above its threshold. This is the threshold with which
// TFLite's ops remove the same boxes.
Wire stock_overlap_threshold(Wire threshold);

// CombinedNonMaxSuppression: the best boxes of all classes, for each image of a batch.
Lowered lower_combined_suppression(const Call& c);

}  // namespace pare
