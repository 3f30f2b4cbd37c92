// Kernels whose job is one vector of results, each from one value of every input.

// The job's offsets into the output and the two inputs, and then the values left in its row.
static int4 locate(constant Walk* walk, int job) {
  const int vectors = vectors_for(walk->counts[0]);
  const int along = job % vectors * kVector;
  int4 at = vload4(0, walk->firsts) + along * vload4(0, walk->steps[0]);
  int rest = job / vectors;
  for (int axis = 1; axis < walk->rank; ++axis) {
    at += rest % walk->counts[axis] * vload4(0, walk->steps[axis]);
    rest /= walk->counts[axis];
  }
  at.s3 = walk->counts[0] - along;
  return at;
}

KERNEL copy(constant Walk* p, TARGET, global const Stored* x) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const int4 at = locate(p, job);
  store(y + at.s0, f, p->steps[0][0], at.s3, load(x + at.s1, p->steps[0][1], at.s3));
}

#if BYTES

static int4 combined(constant Binary* p, int4 stored_a, int4 stored_b) {
  if (p->operation == kLarger) return max(stored_a, stored_b);
  if (p->operation == kSmaller) return min(stored_a, stored_b);
  int4 a = stored_a - p->a_zero;
  int4 b = stored_b - p->b_zero;
  int4 mantissa = p->result.mantissa;
  int4 shift = p->result.shift;
  int4 total = a * b;
  if (p->operation == kPrelu) {
    total = a >= 0 ? a : total;
    mantissa = a >= 0 ? (int4)p->a.mantissa : mantissa;
    shift = a >= 0 ? (int4)p->a.shift : shift;
  } else if (p->operation != kMultiply) {
    a = rescaled(a << p->left_shift, p->a.mantissa, p->a.shift);
    b = rescaled(b << p->left_shift, p->b.mantissa, p->b.shift);
    total = p->operation == kAdd ? a + b : a - b;
    if (p->operation == kSquaredGap) total *= total;
  }
  return rescaled(total, mantissa, shift);
}

#else

static float4 combined(constant Binary* p, float4 a, float4 b) {
  switch (p->operation) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return a / b;
    case kPower:
      return pow(a, b);
    case kSquaredGap:
      return (a - b) * (a - b);
    case kLarger:
      return a > b ? a : b;
    case kSmaller:
      return a < b ? a : b;
    default:
      return a >= 0.0f ? a : a * b;
  }
}

#endif

KERNEL binary(constant Binary* p, TARGET, global const Stored* a, global const Stored* b) {
  const int job = job_index(1);
  if (job >= p->walk.jobs) return;
  const int4 at = locate(&p->walk, job);
  const int4 gaps = vload4(0, p->walk.steps[0]);
  store(y + at.s0, f, gaps.s0, at.s3,
        combined(p, load(a + at.s1, gaps.s1, at.s3), load(b + at.s2, gaps.s2, at.s3)));
}

#if BYTES

// `bounds` has for each stored value the least float that becomes it or a larger one. Searching
// those is exact on every device, which dividing is not.
static int stored_for(global const float* bounds, int zero, float real) {
  int stored = 0;
  for (int bit = 128; bit > 0; bit /= 2) stored += real >= bounds[stored + bit] ? bit : 0;
  return isnan(real) ? zero : stored;
}

KERNEL quantize(constant Run* p, TARGET, global const float* x, global const float* bounds) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const int4 at = places(job * kVector, p->size);
  store(y + at.s0, f, 1, p->size - at.s0,
        (int4)(stored_for(bounds, p->zero, x[at.s0]), stored_for(bounds, p->zero, x[at.s1]),
               stored_for(bounds, p->zero, x[at.s2]), stored_for(bounds, p->zero, x[at.s3])));
}

KERNEL dequantize(constant Run* p, global float* y, global const uchar* x,
                  global const float* reals) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const int first = job * kVector;
  const int4 at = load(x + first, 1, p->size - first);
  const float4 values = (float4)(reals[at.s0], reals[at.s1], reals[at.s2], reals[at.s3]);
  STORE_VECTOR(y + first, 1, p->size - first, values)
}

#else

static float4 applied(int function, float4 x) {
  switch (function) {
    case kAbs:
      return fabs(x);
    case kNegate:
      return -x;
    case kSign:
      return isnan(x) ? x : sign(x);
    case kSquare:
      return x * x;
    case kRoot:
      return sqrt(x);
    case kInverseRoot:
      return 1.0f / sqrt(x);
    case kExp:
      return exp(x);
    case kLog:
      return log(x);
    case kFloor:
      return floor(x);
    case kCeil:
      return ceil(x);
    case kRound:
      return rint(x);
    case kElu:
      return x < 0.0f ? expm1(x) : x;
    case kTanh:
      return tanh(x);
    case kGelu:
      return 0.5f * x * erfc(-x * M_SQRT1_2_F);
    default:
      return 0.5f * x * (1.0f + tanh(M_2_SQRTPI_F * M_SQRT1_2_F * (x + 0.044715f * x * x * x)));
  }
}

// The functions that are too rare or too long to be a Curve of every kernel.
KERNEL unary(constant Run* p, TARGET, global const float* x) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const int first = job * kVector;
  const int count = p->size - first;
  store(y + first, f, 1, count, applied(p->function, load(x + first, 1, count)));
}

// HybridGrid::round_row, given the extremes of each row.
KERNEL round_rows(constant Run* p, global float* y, global const float* x, global const float* lows,
                  global const float* highs) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const int vectors = vectors_for(p->row_size);
  const int row = job / vectors;
  const int along = job % vectors * kVector;
  const float low = fmin(lows[row], 0.0f);
  const float high = fmax(highs[row], 0.0f);
  const float scale = p->asymmetric ? (high - low) / 255.0f : fmax(high, -low) / 127.0f;
  const float first = p->asymmetric && scale > 0.0f ? round(low / scale) : -127.0f;
  const int at = row * p->row_size + along;
  float4 values = load(x + at, 1, p->row_size - along);
  if (scale != 0.0f) values = scale * clamped(round(values / scale), first, first + 255.0f);
  STORE_VECTOR(y + at, 1, p->row_size - along, values)
}

#endif
