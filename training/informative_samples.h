#pragma once

#include <vector>

#include "training/data/samples.h"

namespace pare {

// The indices of the samples that count as evidence, in order. Copies of a sample, and frames of
// one scene, say no more than the first of them. If the first samples show that such repeats are
// rare, all count.
std::vector<size_t> informative_samples(const Samples& samples);

}  // namespace pare
