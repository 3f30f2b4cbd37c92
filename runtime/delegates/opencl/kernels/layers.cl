// Layers with weights. A job keeps a tile of kTile pixels by kVector channels in registers, and
// neighbouring jobs take neighbouring channels: they share inputs, and read weights in a row.

// `channels` has for each block its biases, and in 8 bits also its mantissas and shifts.
#define LAYER_ARGUMENTS                                                             \
  constant Layer *p, TARGET, global const Stored *x, global const Stored4 *weights, \
      global const Number4 *channels

static Number4 layer_result(constant Summing* summing, global const Number4* channels, int block,
                            Number4 sum) {
#if BYTES
  global const int4* own = channels + 3 * block;
  const int4 total = as_int4(as_uint4(sum) + as_uint4(own[0]));
  if (summing->rounds_once) return rescaled_once(total, own[1], own[2]);
  return rescaled(total, own[1], own[2]);
#else
  return sum + channels[block];
#endif
}

// One vector of channels for each pixel of a tile.
typedef struct {
  Number4 s0, s1, s2, s3;
} Sums;

static Sums no_sums(void) {
  const Sums sums = {(Number4)0, (Number4)0, (Number4)0, (Number4)0};
  return sums;
}

// Adds one input of each pixel, times the weights of that input.
static void add_products(Sums* sums, Number4 inputs, Number4 weights) {
  sums->s0 = multiply_add(inputs.s0000, weights, sums->s0);
  sums->s1 = multiply_add(inputs.s1111, weights, sums->s1);
  sums->s2 = multiply_add(inputs.s2222, weights, sums->s2);
  sums->s3 = multiply_add(inputs.s3333, weights, sums->s3);
}

// The sums move up in turn, so that the code for finishing one is there only once.
static void store_sums(TARGET, constant Summing* summing, global const Number4* channels, int block,
                       int4 at, int pixels, int count, Sums sums) {
  for (int left = min(pixels, (int)kTile); left > 0; --left) {
    store(y + at.s0, f, 1, count, layer_result(summing, channels, block, sums.s0));
    at = at.s1230;
    sums.s0 = sums.s1;
    sums.s1 = sums.s2;
    sums.s2 = sums.s3;
  }
}

typedef struct {
  // The last pixel of the output repeats to fill the last tile.
  int4 image, row, column;
  int block, group;
  // Its first channel within its group, and the pixels and channels from its first ones on.
  int channel, pixels_left, channels_left;
} Tile;

static Tile tile_of(constant Layer* p, int job) {
  const int first = job / p->blocks * kTile;
  const int4 pixel = places(first, p->pixels);
  const int4 line = pixel / p->columns.output;
  Tile tile;
  tile.image = line / p->rows.output;
  tile.row = line - tile.image * p->rows.output;
  tile.column = pixel - line * p->columns.output;
  tile.block = job % p->blocks;
  tile.group = tile.block / p->group_blocks;
  tile.channel = tile.block % p->group_blocks * kVector;
  tile.pixels_left = p->pixels - first;
  tile.channels_left = p->group_channels - tile.channel;
  return tile;
}

static void store_tile(constant Layer* p, TARGET, global const Number4* channels, const Tile* tile,
                       Sums sums) {
  const int4 at = p->first + tile->image * p->image_step + tile->row * p->row_step +
                  tile->column * p->column_step + tile->group * p->group_channels + tile->channel;
  store_sums(y, f, &p->summing, channels, tile->block, at, tile->pixels_left, tile->channels_left,
             sums);
}

// Where each pixel of the tile finds a tap's input. Where that is padding, `inside` is 0, and the
// result is a place that is safe to read.
static int4 tap_places(constant Layer* p, const Tile* tile, int down, int across, int4* inside) {
  const int4 row = tile->row * p->rows.stride + (down * p->rows.dilation - p->rows.pad);
  const int4 column =
      tile->column * p->columns.stride + (across * p->columns.dilation - p->columns.pad);
  *inside = (row >= 0) & (row < p->rows.input) & (column >= 0) & (column < p->columns.input);
  const int4 line = tile->image * p->rows.input + (row & *inside);
  return (line * p->columns.input + (column & *inside)) * p->in_channels;
}

static Number4 weights_at(constant Layer* p, global const Stored4* weights) {
  return centered(to_numbers(*weights), p->summing.weight_zero);
}

// Padding is chosen away and not multiplied away, since the place may hold NaN.
static Number4 input_or_zero(constant Layer* p, int inside, Number4 values) {
  return inside ? centered(values, p->summing.input_zero) : (Number4)0;
}

KERNEL convolve(LAYER_ARGUMENTS) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const Tile tile = tile_of(p, job);
  const int blocks = p->blocks;
  Sums sums = no_sums();
  weights += tile.block;
  x += tile.group * p->depth;
  for (int down = 0; down < p->rows.size; ++down) {
    for (int across = 0; across < p->columns.size; ++across) {
      int4 inside;
      int4 at = tap_places(p, &tile, down, across, &inside);
      int left = p->depth;
      for (; left >= kVector; left -= kVector, at += (int)kVector, weights += kVector * blocks) {
        const Number4 a = input_or_zero(p, inside.s0, to_numbers(vload4(0, x + at.s0)));
        const Number4 b = input_or_zero(p, inside.s1, to_numbers(vload4(0, x + at.s1)));
        const Number4 c = input_or_zero(p, inside.s2, to_numbers(vload4(0, x + at.s2)));
        const Number4 d = input_or_zero(p, inside.s3, to_numbers(vload4(0, x + at.s3)));
        add_products(&sums, (Number4)(a.s0, b.s0, c.s0, d.s0), weights_at(p, weights));
        add_products(&sums, (Number4)(a.s1, b.s1, c.s1, d.s1), weights_at(p, weights + blocks));
        add_products(&sums, (Number4)(a.s2, b.s2, c.s2, d.s2), weights_at(p, weights + 2 * blocks));
        add_products(&sums, (Number4)(a.s3, b.s3, c.s3, d.s3), weights_at(p, weights + 3 * blocks));
      }
      for (; left > 0; --left, at += 1, weights += blocks) {
        const Number4 values = (Number4)(x[at.s0], x[at.s1], x[at.s2], x[at.s3]);
        add_products(&sums, inside ? centered(values, p->summing.input_zero) : (Number4)0,
                     weights_at(p, weights));
      }
    }
  }
  store_tile(p, y, f, channels, &tile, sums);
}

// Each channel reads the input channel of its own number. The layer has one group, of depth 1.
KERNEL depthwise(LAYER_ARGUMENTS) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const Tile tile = tile_of(p, job);
  const int count = tile.channels_left;
  Sums sums = no_sums();
  weights += tile.block;
  x += tile.channel;
  for (int down = 0; down < p->rows.size; ++down) {
    for (int across = 0; across < p->columns.size; ++across, weights += p->blocks) {
      int4 inside;
      const int4 at = tap_places(p, &tile, down, across, &inside);
      const Number4 w = weights_at(p, weights);
      sums.s0 = multiply_add(input_or_zero(p, inside.s0, load(x + at.s0, 1, count)), w, sums.s0);
      sums.s1 = multiply_add(input_or_zero(p, inside.s1, load(x + at.s1, 1, count)), w, sums.s1);
      sums.s2 = multiply_add(input_or_zero(p, inside.s2, load(x + at.s2, 1, count)), w, sums.s2);
      sums.s3 = multiply_add(input_or_zero(p, inside.s3, load(x + at.s3, 1, count)), w, sums.s3);
    }
  }
  store_tile(p, y, f, channels, &tile, sums);
}

// For fewer rows than a tile has. A job is one block of one row, and its lanes share the depth.
KERNEL dense(LAYER_ARGUMENTS) {
  local Number4 shared[kGroupSize];
  const int job = min(job_index(p->lanes), p->jobs - 1);
  const int lane = lane_index(p->lanes);
  const int row = job / p->blocks;
  const int block = job % p->blocks;
  Number4 sum = 0;
  for (int i = lane; i < p->depth; i += p->lanes) {
    const Number4 input = centered((Number)x[row * p->depth + i], p->summing.input_zero);
    sum = multiply_add(input, weights_at(p, weights + i * p->blocks + block), sum);
  }
  sum = fold_lanes(shared, p->lanes, kAdd, sum);
  if (lane > 0 || job != job_index(p->lanes)) return;
  const int channel = block * kVector;
  store(y + row * p->group_channels + channel, f, 1, p->group_channels - channel,
        layer_result(&p->summing, channels, block, sum));
}

// `starts` has for each product where its two matrices begin.
KERNEL multiply(constant Product* p, TARGET, global const Stored* a, global const Stored* b,
                global const int2* starts, global const Number4* channels) {
  const int job = job_index(1);
  if (job >= p->jobs) return;
  const int blocks = vectors_for(p->columns);
  const int tiles = vectors_for(p->rows);
  const int block = job % blocks;
  const int column = block * kVector;
  const int row = job / blocks % tiles * kTile;
  const int product = job / blocks / tiles;
  a += starts[product].s0 + row * p->a_row_step;
  b += starts[product].s1 + column * p->b_column_step;
  Sums sums = no_sums();
  for (int i = 0; i < p->depth; ++i) {
    const Number4 inputs = load(a + i * p->a_depth_step, p->a_row_step, p->rows - row);
    const Number4 weights = load(b + i * p->b_depth_step, p->b_column_step, p->columns - column);
    add_products(&sums, centered(inputs, p->summing.input_zero),
                 centered(weights, p->summing.weight_zero));
  }
  const int4 at = (product * p->rows + places(row, p->rows)) * p->columns + column;
  store_sums(y, f, &p->summing, channels, block, at, p->rows - row, p->columns - column, sums);
}
