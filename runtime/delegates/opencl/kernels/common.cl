// The kernels are built twice: for floats, and with BYTES for 8-bit tensors. All else comes in
// their parameters, so no model, shape or activation costs a compilation of its own.
//
// No kernel reads or writes outside a tensor, even to fill a vector.
//
// The integer min, max and clamp get vectors for all operands, since Oclgrind misreads a scalar.

#define KERNEL kernel __attribute__((reqd_work_group_size(kGroupSize, 1, 1))) void
// The first arguments of most kernels.
#define TARGET global Stored *y, global const Finish *f

#if BYTES
typedef uchar Stored;
typedef uchar4 Stored4;
typedef int Number;
typedef int4 Number4;
#define to_numbers convert_int4
#define to_stored convert_uchar4
#define centered(values, zero) ((values) - (zero))
#define multiply_add mad24
#define LOWEST 0
#define HIGHEST UCHAR_MAX
#else
typedef float Stored;
typedef float4 Stored4;
typedef float Number;
typedef float4 Number4;
#define to_numbers
#define to_stored
#define centered(values, zero) (values)
#define multiply_add(a, b, c) ((a) * (b) + (c))
#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#endif

// Four numbers from `first` on. Those from `end` on repeat the last one before it.
static int4 places(int first, int end) { return min(first + (int4)(0, 1, 2, 3), (int4)(end - 1)); }

static int vectors_for(int count) { return (count + kVector - 1) / kVector; }

// The host lays the groups out in rows. Those at the end may have no job.
static int job_index(int lanes) {
  const int group = get_group_id(1) * get_num_groups(0) + get_group_id(0);
  return group * (kGroupSize / lanes) + (int)get_local_id(0) / lanes;
}

static int lane_index(int lanes) { return (int)get_local_id(0) % lanes; }

// Of `count` values that are `gap` apart, the first four. The last one repeats if there are fewer.
static Number4 load(global const Stored* x, int gap, int count) {
  if (gap == 1 && count >= kVector) return to_numbers(vload4(0, x));
  const int4 at = places(0, count) * gap;
  return (Number4)(x[at.s0], x[at.s1], x[at.s2], x[at.s3]);
}

#define STORE_VECTOR(y, gap, count, values)        \
  if ((gap) == 1 && (count) >= kVector) {          \
    vstore4(values, 0, y);                         \
  } else {                                         \
    (y)[0] = (values).s0;                          \
    if ((count) > 1) (y)[gap] = (values).s1;       \
    if ((count) > 2) (y)[2 * (gap)] = (values).s2; \
    if ((count) > 3) (y)[3 * (gap)] = (values).s3; \
  }

// Unlike the built-in clamp, it lets NaN through.
static Number4 clamped(Number4 x, Number least, Number most) {
  return x < least ? least : x > most ? most : x;
}

#if BYTES

static int4 finished(global const Finish* f, int4 steps) {
  const int4 at = clamped(steps, f->low - f->zero, f->high - f->zero) + f->zero;
  if (f->curve == kNoCurve) return at;
  return (int4)(f->table[at.s0], f->table[at.s1], f->table[at.s2], f->table[at.s3]);
}

// Multiplier::apply. A comparison of vectors gives -1 for true.
static int4 rescaled(int4 value, int4 mantissa, int4 shift) {
  const long4 wide = convert_long4(value) << convert_long4(max(shift, (int4)0));
  const long4 shifted = clamp(wide, (long4)INT_MIN, (long4)INT_MAX);
  const long4 high = (shifted * convert_long4(mantissa) + (1L << 30)) >> 31;
  const long4 right = convert_long4(max(-shift, (int4)0));
  const long4 nudge = (((long4)1 << right) >> 1) + ((high < 0L) & (right > 0L));
  return convert_int4((high + nudge) >> right);
}

// Multiplier::apply_once, saturated.
static int4 rescaled_once(int4 value, int4 mantissa, int4 shift) {
  const long4 size = min(convert_long4(abs(value)), (long4)INT_MAX);
  const long4 right = convert_long4(31 - shift);
  const long4 wide = (size * convert_long4(mantissa) + ((long4)1 << (right - 1L))) >> right;
  const int4 steps = convert_int4(min(wide, (long4)INT_MAX));
  return value < 0 ? -steps : steps;
}

#else

static float4 finished(global const Finish* f, float4 value) {
  const float4 x = clamped(value, f->least, f->most);
  switch (f->curve) {
    case kLeakyRelu:
      return x > 0.0f ? x : x * f->slope;
    case kHardSwish:
      return x * clamped(x + 3.0f, 0.0f, 6.0f) / 6.0f;
    case kLogistic:
    case kSwish:
      return (f->curve == kSwish ? x : (float4)1.0f) / (1.0f + exp(-x));
    default:
      return x;
  }
}

#endif

// Finishes the first `count` values, and stores them `gap` apart.
static void store(TARGET, int gap, int count, Number4 values) {
  const Stored4 stored = to_stored(finished(f, values));
  STORE_VECTOR(y, gap, count, stored)
}

// For kAdd, kLarger and kSmaller. An extreme passes over NaN.
static Number4 folded(int operation, Number4 total, Number4 x) {
  if (operation == kAdd) return total + x;
  if (operation == kLarger) return x > total ? x : total;
  return x < total ? x : total;
}

// Gives each lane of a job the fold of all their values. Every item of the group must call it.
static Number4 fold_lanes(local Number4* shared, int lanes, int operation, Number4 own) {
  const int item = get_local_id(0);
  shared[item] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int first = item - lane_index(lanes);
  Number4 total = shared[first];
  for (int lane = 1; lane < lanes; ++lane) total = folded(operation, total, shared[first + lane]);
  return total;
}
