#pragma once

// hexagon_types.h does not compile for v60 and v62, so the vector types are declared here.
#include <hvx_hexagon_protos.h>

#include "runtime/delegates/hexagon/plan.h"

namespace pare::hexagon {

using Vector = int32_t __attribute__((vector_size(kVectorBytes), aligned(kVectorBytes)));
using VectorPair = int32_t __attribute__((vector_size(2 * kVectorBytes), aligned(kVectorBytes)));

struct __attribute__((packed)) UnalignedVector {
  Vector value;
};

inline Vector load(const uint8_t* from) {
  return reinterpret_cast<const UnalignedVector*>(from)->value;
}

inline void store(uint8_t* to, Vector value) {
  reinterpret_cast<UnalignedVector*>(to)->value = value;
}

// Stores fewer bytes than a vector holds. The rest are written back as they were.
inline void store_first(uint8_t* to, Vector value, int32_t count) {
  store(to, Q6_V_vmux_QVV(Q6_Q_vsetq_R(count), value, load(to)));
}

// Writes `length` bytes, of which make(i) gives the vector that starts at byte i.
template <typename Make>
void store_run(uint8_t* to, int32_t length, const Make& make) {
  int32_t i = 0;
  for (; i + kVectorBytes <= length; i += kVectorBytes) store(to + i, make(i));
  if (i < length) store_first(to + i, make(i), length - i);
}

inline uint32_t repeat_byte(int32_t value) { return (value & 0xFF) * 0x1010101U; }

inline Vector splat_words(int32_t value) { return Q6_V_vsplat_R(value); }
inline Vector splat_halves(int32_t value) { return splat_words((value & 0xFFFF) * 0x10001U); }
inline Vector splat_bytes(int32_t value) { return splat_words(repeat_byte(value)); }

// A vector of bytes, widened to words: byte 4 * i + j is lane i of part j.
struct Wide {
  Vector parts[4];

  // From the widened even bytes and the widened odd bytes.
  static Wide of(VectorPair even, VectorPair odd) {
    return {{Q6_V_lo_W(even), Q6_V_lo_W(odd), Q6_V_hi_W(even), Q6_V_hi_W(odd)}};
  }
  // From signed halves: those of the even bytes, then those of the odd bytes.
  static Wide of(VectorPair halves) {
    return of(Q6_Ww_vsxt_Vh(Q6_V_lo_W(halves)), Q6_Ww_vsxt_Vh(Q6_V_hi_W(halves)));
  }
  // Part j is make(j).
  template <typename Make>
  static Wide from(const Make& make) {
    return {{make(0), make(1), make(2), make(3)}};
  }

  Vector operator[](int part) const { return parts[part]; }
};

}  // namespace pare::hexagon
