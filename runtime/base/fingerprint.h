#pragma once

#include <cstdint>
#include <string_view>

namespace pare {

// FNV-1a, which is the same on every machine and may therefore be stored in files.
inline uint64_t fingerprint(std::string_view bytes, uint64_t state = 0xCBF29CE484222325) {
  for (const char byte : bytes) state = (state ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  return state;
}

// The seed of one of many random streams, so that none depends on how far another has got.
inline uint64_t seed_for(uint64_t seed, uint64_t stream) {
  return seed * 0x9E3779B97F4A7C15 + stream;
}

}  // namespace pare
