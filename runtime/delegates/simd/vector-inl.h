// Vector helpers. Like each -inl.h file here, kernels.cc includes it once per instruction set.

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::Repartition<int32_t, Floats>;
using Unsigneds = hn::Repartition<uint32_t, Floats>;
using Shorts = hn::Repartition<uint16_t, Floats>;
using Bytes = hn::Repartition<uint8_t, Floats>;
// Cells of either kind travel in these.
using Vector = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;

constexpr int kLanes = hn::MaxLanes(Floats());

#undef PARE_X86
#if HWY_TARGET == HWY_AVX3
#define PARE_X86(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define PARE_X86(name) _mm256_##name
#elif HWY_TARGET == HWY_SSE4
#define PARE_X86(name) _mm_##name
#endif

HWY_INLINE Vector splat(Cell cell) { return hn::Set(Floats(), cell); }
HWY_INLINE Vector load(const Cell* cells) { return hn::LoadU(Floats(), cells); }
// Zero past the end.
HWY_INLINE Vector load_up_to(const Cell* cells, int count) {
  return hn::IfThenElseZero(hn::FirstN(Floats(), std::min(count, kLanes)), load(cells));
}

// Four cells, repeated.
HWY_INLINE Vector load_quad(const Cell* cells) { return hn::LoadDup128(Floats(), cells); }

// Each of two neighbouring cells in all lanes. With AVX-512, loads are scarcer than shuffles.
HWY_INLINE std::array<Vector, 2> splat_two(const Cell* cells) {
#if HWY_TARGET == HWY_AVX3
  const __m512 pairs = _mm512_castsi512_ps(_mm512_broadcastq_epi64(_mm_loadu_si64(cells)));
  return {Vector{_mm512_moveldup_ps(pairs)}, Vector{_mm512_movehdup_ps(pairs)}};
#else
  return {splat(cells[0]), splat(cells[1])};
#endif
}

// Two neighbouring offsets, by one load.
HWY_INLINE std::array<size_t, 2> load_two(const uint32_t* offsets) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t both = 0;
  std::memcpy(&both, offsets, sizeof(both));
  return {static_cast<uint32_t>(both), static_cast<uint32_t>(both >> 32)};
}

// Highway's Iota fills an array on each call.
HWY_INLINE hn::Vec<Unsigneds> iota() {
  alignas(64) static constexpr uint32_t kIota[] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                   8, 9, 10, 11, 12, 13, 14, 15};
  return hn::Load(Unsigneds(), kIota);
}

template <class V>
HWY_INLINE Vector as_cells(V v) {
  return hn::BitCast(Floats(), v);
}

// Stores the first `count` lanes, and touches nothing else: another thread may own the rest.
template <class V>
HWY_INLINE void store_first(V v, Cell* cells, int count) {
  const hn::DFromV<V> d;
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(v, hn::FirstN(d, count), d, cells);
#else
  constexpr int kAll = hn::MaxLanes(d);
  if (count >= kAll) return hn::StoreU(v, d, cells);
  if constexpr (kAll > 1) {
    const hn::Half<decltype(d)> half;
    if (count < kAll / 2) return store_first(hn::LowerHalf(half, v), cells, count);
    hn::StoreU(hn::LowerHalf(half, v), half, cells);
    store_first(hn::UpperHalf(half, v), cells + kAll / 2, count - kAll / 2);
  }
#endif
}

// Kernels that walk across the planes take two vectors from each, which are a cache line on AVX2.
constexpr int kPair = 2;

// For vector `v` of a run of `pixels`, which may end before that vector starts.
HWY_INLINE void store_within(Vector cells, Cell* run, int v, int pixels) {
  if (v * kLanes < pixels)
    store_first(cells, run + v * kLanes, std::min(kLanes, pixels - v * kLanes));
}

// Stores a lane of each in turn, and at most `count` cells.
HWY_INLINE void store_in_turns(Vector even, Vector odd, Cell* cells, int count) {
  if (count >= 2 * kLanes) return hn::StoreInterleaved2(even, odd, Floats(), cells);
  Cell both[2 * kLanes];
  hn::StoreInterleaved2(even, odd, Floats(), both);
  PARE_UNROLL for (int v = 0; v < 2; ++v) store_within(load(both + v * kLanes), cells, v, count);
}

// NaN passes through these, as it does in the reference.
#ifdef PARE_X86
HWY_INLINE Vector at_least(Vector v, Vector low) { return hn::Max(low, v); }
HWY_INLINE Vector at_most(Vector v, Vector high) { return hn::Min(high, v); }
#else
HWY_INLINE Vector at_least(Vector v, Vector low) { return Vector(vmaxq_f32(v.raw, low.raw)); }
HWY_INLINE Vector at_most(Vector v, Vector high) { return Vector(vminq_f32(v.raw, high.raw)); }
#endif
HWY_INLINE Vector clamped(Vector v, Vector low, Vector high) {
  return at_most(at_least(v, low), high);
}

// Keeps an address in one register. GCC would index it, or keep a copy for each row on the stack.
template <class T>
HWY_INLINE T* opaque(T* address) {
  asm("" : "+r"(address));
  return address;
}

// Keeps a value in a register, and hides where it came from.
HWY_INLINE Vector in_register(Vector v) {
#ifdef PARE_X86
  asm("" : "+v"(v.raw));
#else
  asm("" : "+w"(v.raw));
#endif
  return v;
}

// A product that the compiler cannot fuse with a sum, for results that must match in every bit.
HWY_INLINE Vector rounded_product(Vector a, Vector b) { return in_register(a * b); }

// Rounds to bytes, saturating. Each 128 bits get four lanes of the first vector, then of the next.
HWY_INLINE hn::Vec<Bytes> round_to_bytes(Vector a, Vector b, Vector c, Vector d) {
#ifdef PARE_X86
  return {PARE_X86(packus_epi16)(
      PARE_X86(packs_epi32)(PARE_X86(cvtps_epi32)(a.raw), PARE_X86(cvtps_epi32)(b.raw)),
      PARE_X86(packs_epi32)(PARE_X86(cvtps_epi32)(c.raw), PARE_X86(cvtps_epi32)(d.raw)))};
#else
  const int16x8_t low = vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(a.raw)), vcvtnq_s32_f32(b.raw));
  const int16x8_t high = vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(c.raw)), vcvtnq_s32_f32(d.raw));
  return hn::Vec<Bytes>(vqmovun_high_s16(vqmovun_s16(low), high));
#endif
}

template <uint8_t... kOrder>
HWY_INLINE hn::Vec<Bytes> shuffle_bytes(hn::Vec<Bytes> bytes) {
  alignas(16) static constexpr uint8_t kTable[] = {kOrder...};
  return hn::TableLookupBytes(bytes, hn::LoadDup128(Bytes(), kTable));
}

// The two kinds of cell. `unpack` and `pack` go to and from one float vector per channel.
class FloatCells {
 public:
  static constexpr int kChannels = 1;

  HWY_INLINE explicit FloatCells(const Finish& finish)
      : low_(splat(finish.clamp.min)), high_(splat(finish.clamp.max)) {}

  static HWY_INLINE Vector unpack(Vector cells, int /*channel*/) { return cells; }
  HWY_INLINE Vector scale(Vector value, Vector /*factor*/) const { return value; }
  HWY_INLINE Vector pack(const Vector* values) const { return clamp(*values); }
  HWY_INLINE Vector clamp(Vector cells) const { return clamped(cells, low_, high_); }
  static HWY_INLINE Vector greater(Vector a, Vector b) { return hn::Max(a, b); }

 private:
  Vector low_;
  Vector high_;
};

class ByteCells {
 public:
  static constexpr int kChannels = 4;

  HWY_INLINE explicit ByteCells(const Finish& finish)
      : zero_(splat(finish.zero)),
        range_(finish.clamp),
        takes_all_bytes_(std::bit_cast<uint64_t>(finish.clamp) ==
                         std::bit_cast<uint64_t>(Clamp{0, UINT8_MAX})) {}

  static HWY_INLINE Vector unpack(Vector cells, int channel) {
    const auto shifted = hn::ShiftRightSame(hn::BitCast(Unsigneds(), cells), 8 * channel);
    return hn::ConvertTo(Floats(), hn::BitCast(Ints(), shifted) & hn::Set(Ints(), 0xFF));
  }
  HWY_INLINE Vector scale(Vector value, Vector factor) const {
    return hn::MulAdd(value, factor, zero_);
  }
  // `sum` holds int32 lanes.
  HWY_INLINE Vector scale_sum(Vector sum, Vector factor) const {
    return scale(hn::ConvertTo(Floats(), hn::BitCast(Ints(), sum)), factor);
  }
  HWY_INLINE Vector pack(const Vector* values) const {
    return as_cells(shuffle_bytes<0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15>(
        hn::BitCast(Bytes(), pack_pixels(values))));
  }
  // For vectors that each hold the four channels of every fourth pixel.
  HWY_INLINE Vector pack_pixels(const Vector* values) const {
    const Vector cells = as_cells(round_to_bytes(values[0], values[1], values[2], values[3]));
    return HWY_LIKELY(takes_all_bytes_) ? cells : in_register(clamp(cells));
  }
  // For a vector that holds `count` channels of one pixel.
  HWY_INLINE void store_channels(Vector channels, int count, Cell* cell, ptrdiff_t stride) const {
    const Vector values[4] = {channels, channels, channels, channels};
    Cell packed[kLanes];
    hn::StoreU(pack_pixels(values), Floats(), packed);
    for (int c = 0; c < count; c += 4, cell += stride) *cell = packed[c];
  }
  HWY_INLINE Vector clamp(Vector cells) const {
    const auto low = hn::Set(Bytes(), static_cast<uint8_t>(range_.min));
    const auto high = hn::Set(Bytes(), static_cast<uint8_t>(range_.max));
    return as_cells(hn::Min(hn::Max(hn::BitCast(Bytes(), cells), low), high));
  }
  static HWY_INLINE Vector greater(Vector a, Vector b) {
    return as_cells(hn::Max(hn::BitCast(Bytes(), a), hn::BitCast(Bytes(), b)));
  }

 private:
  Vector zero_;
  Clamp range_;
  // A calibrated grid ends where its activation does, so as a rule there is nothing to clamp.
  bool takes_all_bytes_;
};

// The ways to add the product of an input cell and a cell of weights to a sum.
struct FloatProduct {
  using Cells = FloatCells;
  template <class V>
  static HWY_INLINE V add(V sum, V x, V w) {
    return hn::MulAdd(x, w, sum);
  }
};

#ifdef PARE_X86
constexpr int kInputOffset = 0;

// As assembly, so that one Highway target serves CPUs with and without the instruction.
struct NativeDot {
  using Cells = ByteCells;
  template <class V>
  static HWY_INLINE V add(V sum, V x, V w) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(w.raw));
#endif
    return sum;
  }
};

// Through 16 bits, since pmaddubsw would saturate.
struct WideningDot {
  using Cells = ByteCells;
  template <class V>
  static HWY_INLINE V add(V sum, V x, V w) {
    const hn::DFromV<V> d;
    const hn::Repartition<int32_t, decltype(d)> ints;
    const hn::Repartition<int16_t, decltype(d)> shorts;
    const auto inputs = hn::BitCast(hn::RebindToUnsigned<decltype(shorts)>(), x);
    const auto weights = hn::BitCast(shorts, w);
    auto even = hn::BitCast(ints, sum);
    auto odd = hn::Zero(ints);
    even = hn::ReorderWidenMulAccumulate(ints, hn::BitCast(shorts, x) & hn::Set(shorts, 0xFF),
                                         hn::ShiftRight<8>(hn::ShiftLeft<8>(weights)), even, odd);
    return hn::BitCast(
        d, hn::ReorderWidenMulAccumulate(ints, hn::BitCast(shorts, hn::ShiftRight<8>(inputs)),
                                         hn::ShiftRight<8>(weights), even, odd));
  }
};
#else
// Arm multiplies signed bytes by signed bytes.
constexpr int kInputOffset = 128;

HWY_INLINE int8x16_t signed_input(Vector x) {
  return veorq_s8(vreinterpretq_s8_f32(x.raw), vdupq_n_s8(-128));
}

// As assembly, so that one Highway target serves CPUs with and without the instruction.
struct NativeDot {
  using Cells = ByteCells;
  static HWY_INLINE Vector add(Vector sum, Vector x, Vector w) {
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(signed_input(x)), "w"(w.raw));
    return sum;
  }
};

struct WideningDot {
  using Cells = ByteCells;
  static HWY_INLINE Vector add(Vector sum, Vector x, Vector w) {
    const int8x16_t inputs = signed_input(x);
    const int8x16_t weights = vreinterpretq_s8_f32(w.raw);
    const int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(inputs), vget_low_s8(weights)));
    const int32x4_t high = vpaddlq_s16(vmull_high_s8(inputs, weights));
    return Vector(
        vreinterpretq_f32_s32(vaddq_s32(vreinterpretq_s32_f32(sum.raw), vpaddq_s32(low, high))));
  }
};
#endif
