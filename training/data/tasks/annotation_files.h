#pragma once

#include "training/data/sample_source.h"
#include "training/data/samples.h"

namespace pare {

// Whether `options.labels` holds more than a class for each sample.
bool has_annotation_file(const DataOptions& options, const Model& model);
// Reads it as the metric says: COCO's JSON, a folder of masks or of pictures, or an .npy file.
Annotations open_annotations(const DataOptions& options, const SampleSource& source,
                             const Model& model);

}  // namespace pare
