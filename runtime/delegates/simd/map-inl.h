// Elementwise functions, resizing and reductions. 8-bit cells go through float.

HWY_INLINE Vector apply(Function function, Vector a, Vector b) {
  constexpr float kLargestExponent = 87;
  const Floats d;
  const Vector zero = hn::Zero(d);
  switch (function) {
    case Function::kIdentity:
      break;
    case Function::kAdd:
      return a + b;
    case Function::kSubtract:
      return a - b;
    case Function::kMultiply:
      return a * b;
    case Function::kDivide:
      return a / b;
    case Function::kMaximum:
      return hn::IfThenElse(a > b, a, b);  // b if either is NaN, as in stock
    case Function::kMinimum:
      return hn::IfThenElse(a < b, a, b);
    case Function::kSquaredDifference:
      return (a - b) * (a - b);
    case Function::kPrelu:
      return hn::IfThenElse(a < zero, a * b, a);
    case Function::kAbs:
      return hn::Abs(a);
    case Function::kNegate:
      return hn::Neg(a);
    case Function::kSquare:
      return a * a;
    case Function::kSqrt:
      return hn::Sqrt(a);
    case Function::kReciprocalSqrt:
      return splat(1) / hn::Sqrt(a);
    case Function::kFloor:
      return hn::Floor(a);
    case Function::kCeil:
      return hn::Ceil(a);
    case Function::kRound:
      return hn::Round(a);
    case Function::kRoundToStep:
      return hn::Round(a * b);
    case Function::kHardSwish:
      return a * clamped(hn::MulAdd(a, splat(1.0F / 6), splat(0.5F)), zero, splat(1));
    case Function::kLogistic:
      return times_logistic(splat(1), a);
    case Function::kSwish:
      return times_logistic(a, a);
    case Function::kGelu:
      return gelu(a);
    case Function::kApproximateGelu:
      return approximate_gelu(a);
    case Function::kTanh:
    case Function::kElu: {
      const Vector x = function == Function::kTanh ? a + a : a;
      const Vector bounded = clamped(x, splat(-kLargestExponent), splat(kLargestExponent));
      const Vector grown = hn::IfThenElse(hn::IsNaN(a), a, hn::Expm1(d, bounded));
      if (function == Function::kElu) return hn::IfThenElse(a < zero, grown, a);
      return grown / (grown + splat(2));
    }
  }
  return a;
}

// `kFixed` is the function, or kIdentity to look it up for each vector.
template <class Cells, Function kFixed>
void map_with(const Map& shared, const Part& part) {
  constexpr int kChannels = Cells::kChannels;
  const Map map = shared;
  const Function function = kFixed == Function::kIdentity ? map.function : kFixed;
  const Cells cells(map.finish);
  const int pixels = part.rows.size() * map.output.width;
  for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
    const Cell* sources[2];
    PARE_UNROLL for (int i = 0; i < 2; ++i) sources[i] =
        map.operands[i].view.at(plane, map.operands[i].uniform ? 0 : part.rows.begin);
    Cell* output = map.output.at(plane, part.rows.begin);
    for (int pixel = 0; pixel < pixels; pixel += kLanes) {
      Vector operands[kChannels][2];
      PARE_UNROLL for (int i = 0; i < 2; ++i) {
        const Map::Operand& operand = map.operands[i];
        const Vector x = operand.uniform ? splat(*sources[i]) : load(sources[i] + pixel);
        PARE_UNROLL for (int c = 0; c < kChannels; ++c) {
          operands[c][i] = kChannels == 1
                               ? x
                               : (Cells::unpack(x, c) - splat(operand.zero)) * splat(operand.scale);
        }
      }
      Vector values[kChannels];
      const auto compute = [&](int c) PARE_INLINE_LAMBDA {
        values[c] = cells.scale(apply(function, operands[c][0], operands[c][1]), splat(map.factor));
        if constexpr (kFixed == Function::kRoundToStep) values[c] *= splat(map.factor);
        // x86 would round an overflow, such as a quotient by zero, to the least integer.
        if constexpr (kChannels > 1 && kFixed != Function::kAdd && kFixed != Function::kSubtract)
          values[c] = hn::Min(values[c], splat(UINT8_MAX));
      };
      if constexpr (kFixed == Function::kIdentity) {
        for (int c = 0; c < kChannels; ++c) compute(c);
      } else {
        PARE_UNROLL for (int c = 0; c < kChannels; ++c) compute(c);
      }
      store_first(cells.pack(values), output + pixel, std::min(kLanes, pixels - pixel));
    }
  }
}

// Only the functions that take much of some models' time get a loop of their own.
template <class Cells, Function kFirst, Function... kRest>
void map_among(const Map& map, const Part& part) {
  if (map.function == kFirst) return map_with<Cells, kFirst>(map, part);
  if constexpr (sizeof...(kRest) > 0) {
    map_among<Cells, kRest...>(map, part);
  } else {
    map_with<Cells, Function::kIdentity>(map, part);
  }
}

template <class Cells>
void map(const Map& map, const Part& part) {
  using enum Function;
  if constexpr (Cells::kChannels == 1) {
    map_among<Cells, kAdd, kMultiply, kRoundToStep, kHardSwish, kSwish, kGelu>(map, part);
  } else {
    map_among<Cells, kAdd, kSubtract, kMultiply, kSquaredDifference>(map, part);
  }
}

// Picks a strip's columns from a row. In an enlargement they lie within one vector.
class ColumnPicker {
 public:
  HWY_INLINE explicit ColumnPicker(const int32_t* columns)
      : first_(*columns),
        lanes_(hn::IndicesFromVec(Floats(), hn::LoadU(Ints(), columns) - hn::Set(Ints(), first_))) {
  }
  HWY_INLINE Vector operator()(const Cell* row) const {
    return hn::TableLookupLanes(load(row + first_), lanes_);
  }

 private:
  int32_t first_;
  decltype(hn::IndicesFromVec(Floats(), hn::Zero(Ints()))) lanes_;
};

HWY_INLINE Vector blend(Vector a, Vector b, Vector weight) { return hn::MulAdd(b - a, weight, a); }

template <class Cells>
void resize(const Resize& resize, const View input, const View output, const Part part) {
  constexpr int kChannels = Cells::kChannels;
  const int32_t* lower = resize.rows.lower.data();
  const int32_t* upper = resize.rows.upper.data();
  const float* down = resize.rows.weight.data();
  const bool nearest = resize.nearest;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Cells cells({0, kChannels == 1 ? Clamp{-kInfinity, kInfinity} : Clamp{0, UINT8_MAX}});
  for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
    for (int strip = 0; strip < output.width; strip += kLanes) {
      const ColumnPicker left(&resize.columns.lower[strip]);
      const ColumnPicker right(&resize.columns.upper[strip]);
      const Vector across = load(&resize.columns.weight[strip]);
      const int pixels = std::min(kLanes, output.width - strip);
      // Input rows, blended across. Neighbouring output rows share them.
      Vector top[kChannels];
      Vector bottom[kChannels];
      PARE_UNROLL for (int c = 0; c < kChannels; ++c) top[c] = bottom[c] = splat(0);
      Range held{-1, -1};
      const auto blend_across = [&](int row, Vector* values) PARE_INLINE_LAMBDA {
        const Vector a = left(input.at(plane, row));
        const Vector b = right(input.at(plane, row));
        PARE_UNROLL for (int c = 0; c < kChannels; ++c) values[c] =
            blend(Cells::unpack(a, c), Cells::unpack(b, c), across);
      };
      Cell* y = output.at(plane, part.rows.begin) + strip;
      for (int row = part.rows.begin; row < part.rows.end; ++row, y += output.width) {
        const Range needed{lower[row], upper[row]};
        if (nearest) {
          store_first(left(input.at(plane, needed.begin)), y, pixels);
          continue;
        }
        if (needed.begin == held.end) {
          PARE_UNROLL for (int c = 0; c < kChannels; ++c) top[c] = bottom[c];
        } else if (needed.begin != held.begin) {
          blend_across(needed.begin, top);
        }
        if (needed.end != held.end) blend_across(needed.end, bottom);
        held = needed;
        Vector values[kChannels];
        PARE_UNROLL for (int c = 0; c < kChannels; ++c) values[c] =
            blend(top[c], bottom[c], splat(down[row]));
        store_first(cells.pack(values), y, pixels);
      }
    }
  }
}

template <class Cells>
void sum_planes(const View& input, int32_t pixels, float factor, const Finish& finish,
                const View& output, Range planes) {
  const Cells cells(finish);
  for (int plane = planes.begin; plane < planes.end; ++plane) {
    const Cell* x = input.at(plane, 0);
    Vector sums[Cells::kChannels];
    PARE_UNROLL for (Vector& sum : sums) sum = hn::Zero(Floats());
    for (int pixel = 0; pixel < pixels; pixel += kLanes) {
      const Vector loaded = load_up_to(x + pixel, pixels - pixel);
      PARE_UNROLL for (int c = 0; c < Cells::kChannels; ++c) sums[c] += Cells::unpack(loaded, c);
    }
    PARE_UNROLL for (Vector& sum : sums) sum =
        cells.scale(hn::SumOfLanes(Floats(), sum) * splat(factor), splat(1));
    *output.at(plane, 0) = hn::GetLane(cells.pack(sums));
  }
}
