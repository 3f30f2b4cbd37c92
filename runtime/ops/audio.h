#pragma once

#include <cstdint>

namespace pare {

// Of the values in one Fourier transform.
inline constexpr int32_t kLongestTransform = 1 << 20;

}  // namespace pare
