// Kernels that work along one axis.

KERNEL gather(constant Axis* p, global Stored* y, global const Stored* x, global const int* picks) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const int vectors = vectors_for(p->inner);
  const int along = job % vectors * kVector;
  const int line = job / vectors;
  const int source = line / p->picks * p->size + picks[line % p->picks];
  const Stored4 values = to_stored(load(x + source * p->inner + along, 1, p->inner - along));
  STORE_VECTOR(y + line * p->inner + along, 1, p->inner - along, values)
}

// The first of equal extremes wins. An index of two words has its low word first.
KERNEL search(constant Axis* p, global int* y, global const Stored* x) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  x += job / p->inner * p->size * p->inner + job % p->inner;
  Stored extreme = x[0];
  int best = 0;
  for (int i = 1; i < p->size; ++i) {
    const Stored value = x[i * p->inner];
    if (p->operation == kLarger ? value > extreme : value < extreme) {
      extreme = value;
      best = i;
    }
  }
  y[job * p->words] = best;
  if (p->words > 1) y[job * p->words + 1] = 0;
}

#if BYTES

// `exps` are those of IntegerSoftmax.
static int term_of(constant Rows* p, global const int* exps, int value, int most) {
  if (p->norm == kSoftmax) return exps[most - value];
  return (value - p->input_zero) * (value - p->input_zero);
}

static int4 summand(int term) {
  return (int4)(term & ((1 << kLowBits) - 1), term >> kLowBits, 0, 0);
}

static int normalized(constant Rows* p, int value, int most, int term, int4 parts) {
  const long sum = parts.s0 + ((long)parts.s1 << kLowBits);
  if (p->norm == kSoftmax) return ((long)term * p->steps + sum / 2) / sum;
  // As normalized_steps does it.
  int steps = 0;
  for (int bit = 128; bit > 0 && term > 0; bit /= 2) {
    const long odd = 2 * (steps + bit) - 1;
    if (odd * odd * sum <= 65536L * term) steps += bit;
  }
  return value < p->input_zero ? -steps : steps;
}

#else

static float term_of(constant Rows* p, global const int* exps, float value, float most) {
  return p->norm == kUnitLength ? value * value : exp((value - most) * p->beta);
}

static float4 summand(float term) { return term; }

static float normalized(constant Rows* p, float value, float most, float term, float4 sum) {
  const float smallest_norm = 1e-6f;
  if (p->norm == kSoftmax) return term / sum.s0;
  if (p->norm == kLogSoftmax) return value - most - log(sum.s0);
  const float norm = sqrt(sum.s0);
  return value / (norm < smallest_norm ? smallest_norm : norm);
}

#endif

// A job is one row, which its lanes share.
KERNEL normalize_rows(constant Rows* p, TARGET, global const Stored* x, global const int* exps) {
  local Number4 shared_most[kGroupSize];
  local Number4 shared_sum[kGroupSize];
  const int job = min(job_index(p->lanes), p->jobs - 1);
  const int lane = lane_index(p->lanes);
  x += job * p->size;
  Number4 own = LOWEST;
  for (int i = lane * kVector; i < p->size; i += p->lanes * kVector)
    own = folded(kLarger, own, load(x + i, 1, p->size - i));
  own = fold_lanes(shared_most, p->lanes, kLarger, own);
  own = folded(kLarger, own, own.s2301);
  const Number most = folded(kLarger, own, own.s1032).s0;

  Number4 sum = 0;
  for (int i = lane; i < p->size; i += p->lanes) sum += summand(term_of(p, exps, x[i], most));
  sum = fold_lanes(shared_sum, p->lanes, kAdd, sum);
  if (job != job_index(p->lanes)) return;

  for (int i = lane; i < p->size; i += p->lanes) {
    const Number result = normalized(p, x[i], most, term_of(p, exps, x[i], most), sum);
    store(y + job * p->size + i, f, 1, 1, result);
  }
}
