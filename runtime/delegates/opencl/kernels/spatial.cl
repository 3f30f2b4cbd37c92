// Kernels whose job is one block of one pixel, made from other pixels of the same channels.

#if BYTES
// With ties away from zero.
static int4 rounded_quotient(int4 sum, int count) {
  return (sum > 0 ? sum + count / 2 : sum - count / 2) / count;
}
#endif

// Also reduces, with a window as high as the input. The lanes share the window's rows.
KERNEL pool(constant Pool* p, TARGET, global const Stored* x) {
  local Number4 shared[kGroupSize];
  const int job = min(job_index(p->lanes), p->jobs - 1);
  const int lane = lane_index(p->lanes);
  const int blocks = vectors_for(p->channels);
  const int channel = job % blocks * kVector;
  const int pixel = job / blocks;
  const int line = pixel / p->columns.output;
  const int top = line % p->rows.output * p->rows.stride - p->rows.pad;
  const int left = pixel % p->columns.output * p->columns.stride - p->columns.pad;
  const int2 first = max((int2)(top, left), (int2)0);
  const int2 end = min((int2)(top + p->rows.size, left + p->columns.size),
                       (int2)(p->rows.input, p->columns.input));
  x += line / p->rows.output * p->rows.input * p->columns.input * p->channels + channel;

  Number4 total = p->operation == kAdd ? 0 : p->operation == kLarger ? LOWEST : HIGHEST;
  for (int row = first.s0 + lane; row < end.s0; row += p->lanes) {
    for (int column = first.s1; column < end.s1; ++column) {
      const int at = (row * p->columns.input + column) * p->channels;
      total = folded(p->operation, total, load(x + at, 1, p->channels - channel));
    }
  }
  total = fold_lanes(shared, p->lanes, p->operation, total);
  if (lane > 0 || job != job_index(p->lanes)) return;

  const int count = (end.s0 - first.s0) * (end.s1 - first.s1);
#if BYTES
  if (p->operation == kAdd) {
    total -= count * p->input_zero;
    total = p->divides ? rounded_quotient(total, count)
                       : rescaled(total, p->scale.mantissa, p->scale.shift);
  }
#else
  if (p->divides) total /= (float)count;
#endif
  store(y + pixel * p->channels + channel, f, 1, p->channels - channel, total);
}

// In 8 bits the result is kWeightOne times too large.
static Number4 blended(Number4 a, Number4 b, float weight) {
#if BYTES
  return a * (int)kWeightOne + (b - a) * (int)(weight * kWeightOne);
#else
  return a + (b - a) * weight;
#endif
}

KERNEL resize(constant Resize* p, TARGET, global const Stored* x, global const Tap* row_taps,
              global const Tap* column_taps) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const int blocks = vectors_for(p->channels);
  const int channel = job % blocks * kVector;
  const int count = p->channels - channel;
  const int pixel = job / blocks;
  const int line = pixel / p->columns;
  const Tap row = row_taps[line % p->rows];
  const Tap column = column_taps[pixel % p->columns];
  const int4 lines =
      line / p->rows * p->in_rows + (int4)(row.lower, row.lower, row.upper, row.upper);
  const int4 columns = (int4)(column.lower, column.upper, column.lower, column.upper);
  const int4 at = (lines * p->in_columns + columns) * p->channels + channel;
  Number4 result = load(x + at.s0, 1, count);
  if (p->blends) {
    const Number4 top = blended(result, load(x + at.s1, 1, count), column.weight);
    const Number4 bottom =
        blended(load(x + at.s2, 1, count), load(x + at.s3, 1, count), column.weight);
    result = blended(top, bottom, row.weight);
#if BYTES
    const int one = kWeightOne * kWeightOne;
    result = rounded_quotient(result - p->offset * one, one) + p->offset;
#endif
  }
  store(y + pixel * p->channels + channel, f, 1, count, result);
}
