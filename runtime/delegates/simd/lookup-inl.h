// Maps each byte through a table of 256. Each class takes the table, and is then called on vectors.

#ifdef PARE_X86
// A shuffle picks from 16 bytes, and gives zero for a negative index. So each 16 entries are kept
// as their difference from the 16 before, and an index collects the differences up to its own.
class ShuffledTable {
 public:
  HWY_INLINE explicit ShuffledTable(const ByteTable& table) {
    const auto piece = [&](int i)
                           PARE_INLINE_LAMBDA { return hn::LoadDup128(Bytes(), &table[16 * i]); };
    PARE_UNROLL for (int i = 0; i < 2 * kPieces; ++i) differences_[i] =
        i % kPieces == 0 ? piece(i) : piece(i) ^ piece(i - 1);
  }

  HWY_INLINE hn::Vec<Bytes> operator()(hn::Vec<Bytes> bytes) const {
    const Bytes d;
    auto index = bytes & hn::Set(d, 0x7F);
    hn::Vec<Bytes> halves[2] = {hn::Zero(d), hn::Zero(d)};
    PARE_UNROLL for (int i = 0; i < kPieces; ++i, index = index - hn::Set(d, 16)) {
      PARE_UNROLL for (int half = 0; half < 2; ++half) halves[half] =
          halves[half] ^ hn::TableLookupBytesOr0(differences_[half * kPieces + i], index);
    }
    return hn::IfThenElse(hn::TestBit(bytes, hn::Set(d, 0x80)), halves[1], halves[0]);
  }

 private:
  // In each half of the table.
  static constexpr int kPieces = 8;
  hn::Vec<Bytes> differences_[2 * kPieces];
};
#else
class ShuffledTable {
 public:
  HWY_INLINE explicit ShuffledTable(const ByteTable& table) {
    PARE_UNROLL for (int i = 0; i < 4; ++i) quarters_[i] = vld1q_u8_x4(&table[64 * i]);
  }

  HWY_INLINE hn::Vec<Bytes> operator()(hn::Vec<Bytes> bytes) const {
    uint8x16_t result = vqtbl4q_u8(quarters_[0], bytes.raw);
    PARE_UNROLL for (int i = 1; i < 4; ++i) result =
        vqtbx4q_u8(result, quarters_[i], vsubq_u8(bytes.raw, vdupq_n_u8(64 * i)));
    return hn::Vec<Bytes>(result);
  }

 private:
  uint8x16x4_t quarters_[4];
};
#endif

#if HWY_TARGET == HWY_AVX3
// With AVX-512 VBMI, one instruction picks from 128 bytes. As assembly, so that one Highway target
// serves CPUs with and without it.
class PermutedTable {
 public:
  HWY_INLINE explicit PermutedTable(const ByteTable& table) {
    PARE_UNROLL for (int i = 0; i < 4; ++i) quarters_[i] = hn::LoadU(Bytes(), &table[64 * i]);
  }

  HWY_INLINE hn::Vec<Bytes> operator()(hn::Vec<Bytes> bytes) const {
    hn::Vec<Bytes> halves[2] = {bytes, bytes};
    PARE_UNROLL for (int half = 0; half < 2; ++half) asm(
        "vpermi2b %2, %1, %0" : "+v"(halves[half].raw) : "v"(quarters_[2 * half].raw),
        "v"(quarters_[2 * half + 1].raw));
    return hn::IfThenElse(hn::TestBit(bytes, hn::Set(Bytes(), 0x80)), halves[1], halves[0]);
  }

 private:
  hn::Vec<Bytes> quarters_[4];
};
#endif

template <class Table>
void look_up(const ByteTable& entries, const View input, const View output, const Part part) {
  const Table table(entries);
  const int pixels = part.rows.size() * output.width;
  for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
    const Cell* x = input.at(plane, part.rows.begin);
    Cell* y = output.at(plane, part.rows.begin);
    for (int pixel = 0; pixel < pixels; pixel += kLanes) {
      store_first(as_cells(table(hn::BitCast(Bytes(), load(x + pixel)))), y + pixel,
                  std::min(kLanes, pixels - pixel));
    }
  }
}
