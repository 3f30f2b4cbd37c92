#pragma once

#include <cstddef>

// Bounds on what a Keras file may ask for, beside those in runtime/base/limits.h.
namespace pare::keras {

// It may hold a vocabulary of a million words.
inline constexpr size_t kMostConfigurationBytes = size_t{64} << 20;
// Each nested model takes four levels of JSON.
inline constexpr int kDeepestConfiguration = 256;
// Of groups and arrays in the HDF5 file. The largest of keras.applications has some 5,000.
inline constexpr size_t kMostHdf5Links = 200'000;
// Of layers, counting each call of a shared layer or model. Models that call a nested one twice, at
// each level, multiply.
inline constexpr size_t kMostCalls = 100'000;

}  // namespace pare::keras
