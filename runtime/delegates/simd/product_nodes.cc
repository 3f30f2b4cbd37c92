// Convolutions and dense layers: a matrix times the taps of a window.
#include "runtime/delegates/simd/dense_product.h"
#include "runtime/delegates/simd/grids.h"
#include "runtime/delegates/simd/paired_matrix.h"
#include "runtime/delegates/simd/panels.h"
#include "runtime/delegates/simd/parameters.h"
#include "runtime/delegates/simd/winograd.h"
#include "runtime/ops/transposed_and_3d.h"

namespace pare::simd {
namespace {

// With fewer zeros, no shape of block gains anything, so they are not counted.
constexpr double kLeastZeros = 0.2;
// Loading the bias, and clamping and storing a vector of results.
constexpr double kCyclesToFinish = 1.5;

struct ZeroShare {
  double value;
};

struct DenseMatrix {
  Buffer cells;
  std::vector<int32_t> row_sums;
};

// What a product needs on each run, besides its matrix.
struct Operands {
  std::vector<Cell> bias;
  std::vector<float> scales;
  std::vector<float> weight_sums;
  int32_t rows_per_plane = 1;
  // An input after these is added to the product.
  size_t inputs = 1;
  // Where a hybrid layer's grids are: after this many planes, or else in the second input.
  std::optional<int32_t> planes_before_grids;

  Range rows_of(const Job& job, int32_t channels) const {
    return {job.part.planes.begin * rows_per_plane,
            std::min(job.part.planes.end * rows_per_plane, channels)};
  }

  // For all rows of the matrix.
  Tile tile_of(const Job& job) const {
    const int32_t row = job.part.rows.begin;
    const auto from_row = [&](const View& view) { return View{view.at(0, row), view.stride}; };
    Tile tile{.entry_offsets = job.offsets ? job.offsets->data() : nullptr,
              .bias = bias.data(),
              .scales = scales.empty() ? nullptr : scales.data(),
              .input = from_row(job.inputs[0]),
              .addend = job.inputs.size() > inputs ? from_row(job.inputs[inputs]) : View(),
              .output = from_row(job.output),
              .finish = job.finish};
    if (weight_sums.empty()) return tile;
    tile.weight_sums = weight_sums.data();
    tile.grids = planes_before_grids ? grids_after(job.inputs[0], *planes_before_grids, row)
                                     : grid_in(job.inputs[1]);
    return tile;
  }
};

class Product {
 public:
  Product(Lowering& lowering, const Window& height, const Window& width, int32_t channels)
      : lowering_(lowering),
        kernels_(lowering.kernels()),
        parameters_(lowering, channels),
        channels_(channels),
        source_(lowering.input(parameters_.input_operand())),
        input_(lowering.layer(source_).image),
        taps_(to_dimension(int64_t{height.size} * width.size)),
        unfolds_(taps_ > 1 || height.stride > 1 || width.stride > 1 ||
                 height.output != height.input || width.output != width.input),
        has_grid_per_pixel_(lowering.node().op == Op::FULLY_CONNECTED && !unfolds_ &&
                            input_.pixels() > 1),
        layer_{.image = {height.output, width.output, channels, input_.is_8bit},
               .finish = finish_of(lowering.context().out(), lowering.node().activation()),
               .plane_step = PackedMatrix::kRowStep / input_.channels_per_cell(),
               .applies_finish = true,
               .takes_addend = !input_.is_8bit} {
    require(int64_t{taps_} * input_.planes() <= PackedMatrix::kMostColumns,
            "each output has too many weights");
    if (unfolds_) sweep_ = lowering.sweep_through_padding(source_, height, width);
    sweep_.fill = zero_cell(parameters_.input());
    require(!unfolds_ || int64_t{taps_} * input_.planes() * width.output < 1 << 24,
            "its rows are too long");
    operands_.rows_per_plane = input_.channels_per_cell();
  }

  // Gives the product's layer, and the name of its kernel.
  std::pair<LayerId, std::string> add() && {
    const std::optional<BlockChoice> blocks = choose_blocks();
    if (blocks) {
      use_packed(*blocks);
    } else if (suits_winograd()) {
      use_winograd();
      lowering_.set_why_dense(why_dense_);
      return {lowering_.add(std::move(layer_)), "Winograd"};
    } else {
      use_dense();
    }
    layer_.cycles += kCyclesToFinish * channels_ * pixels() / kernels_.lanes;
    constexpr double kNearlyAll = 0.8;
    const bool is_sparse = blocks && blocks->kept < kNearlyAll;
    const std::string name =
        is_sparse ? fmt::format("sparse {}x{}", blocks->kernels->rows, input_.channels_per_cell())
                  : "dense";
    if (!is_sparse) lowering_.set_why_dense(why_dense_);
    return {lowering_.add(std::move(layer_)), (unfolds_ ? "unfold, " : "") + name};
  }

 private:
  int32_t pixels() const { return layer_.image.pixels(); }

  // Steps of an unrolled RNN get the same key, so that their weights are packed once.
  template <typename T, typename Make>
  std::shared_ptr<T> cached(WeightCache::Key key, const Make& make) const {
    key.insert(key.end(), {lowering_.node().inputs[1], static_cast<int64_t>(lowering_.node().op),
                           input_.channels, input_.is_8bit ? 1 : 0, channels_, taps_});
    return lowering_.cache().get<T>(key, make);
  }

  bool runs_hybrid() const { return parameters_.is_hybrid() && parameters_.has_signed_bytes(); }
  Image dense_input() const {
    return {input_.height, input_.width, input_.channels, input_.is_8bit || runs_hybrid()};
  }
  const DenseKernels& dense_kernels() const {
    return runs_hybrid() ? kernels_.hybrid : lowering_.kernels_for(input_).dense;
  }
  DenseProduct dense_product() const { return {dense_kernels(), taps_ * dense_input().planes()}; }

  double dense_cycles() const {
    // Two multiplications a cycle, less the loop's overhead. Widening doubles them, and adds.
    constexpr double kPerTerm = 0.53;
    constexpr double kPerWidenedTerm = 1.4;
    constexpr double kCachedBytesPerCycle = 40;
    const bool widens = dense_input().is_8bit && !kernels_.has_dot_product;
    const double vectors =
        pixels() == 1 ? 1.0 / kernels_.lanes : dense_product().vectors_for(pixels());
    const double per_cell = vectors * (widens ? kPerWidenedTerm : kPerTerm);
    return 1.0 * round_up(channels_, dense_kernels().rows) * taps_ * dense_input().planes() *
           std::max(per_cell, kBytesPerCell / kCachedBytesPerCycle);
  }

  // Nothing if the dense kernels are sooner.
  std::optional<BlockChoice> choose_blocks() {
    if (lowering_.depth() == Lowering::Depth::kCheck) return std::nullopt;
    const auto explain = [&](double zeros, std::string_view unit) {
      why_dense_ =
          fmt::format("{:.0f}% of its {} are zero, too few to gain from", 100 * zeros, unit);
    };
    const bool can_be_dense = !input_.is_8bit || parameters_.has_signed_bytes();
    const double zeros =
        cached<ZeroShare>({}, [&] { return ZeroShare{parameters_.share_of_zeros()}; })->value;
    explain(zeros, "weights");
    if (can_be_dense && zeros < kLeastZeros) return std::nullopt;
    const auto counts = cached<BlockCounts>(
        {}, [&] { return BlockCounts::of(parameters_.matrix(input_, taps_), kernels_); });
    const BlockChoice choice = BlockChoice::of(*counts, kernels_, pixels());
    if (input_.is_8bit) explain(choice.zeros, "1x4 blocks");
    if (can_be_dense && dense_cycles() <= choice.cycles) return std::nullopt;
    return choice;
  }

  void unfold(const Sweep& sweep, std::optional<LayerId> grid) {
    source_ = lowering_.unfold(source_, sweep, grid);
    // A smaller image can be held whole, and threads can then share the weights out.
    constexpr int64_t kLargestWhole = 1 << 20;
    Layer& unfolding = lowering_.layer(source_);
    if (unfolding.image.bytes() > kLargestWhole) unfolding.storage = Layer::Storage::kBands;
  }

  void round_input_in_float() {
    source_ = has_grid_per_pixel_ ? add_rounding_of_pixels(lowering_, source_)
                                  : add_rounding_of_image(lowering_, source_);
  }

  void set_operands(const std::vector<int32_t>& row_sums) {
    operands_.inputs = layer_.inputs.size();
    operands_.bias = input_.is_8bit ? parameters_.integer_bias(row_sums) : parameters_.float_bias();
    if (row_sums.empty()) return;
    operands_.scales = parameters_.scales();
    if (!input_.is_8bit)
      operands_.weight_sums = parameters_.padded({row_sums.begin(), row_sums.end()});
  }

  void use_packed(const BlockChoice& choice) {
    if (parameters_.is_hybrid()) round_input_in_float();
    if (unfolds_) unfold(sweep_, std::nullopt);
    layer_.inputs = {source_};
    layer_.cycles = choice.cycles;
    if (lowering_.depth() != Lowering::Depth::kPack) return;
    if (!input_.is_8bit && choice.kernels->rows == 1 && pixels() > 1) return run_pairs(choice);
    const auto matrix = cached<PackedMatrix>({choice.kernels->rows, choice.slices}, [&] {
      return PackedMatrix(parameters_.matrix(input_, taps_), choice, kernels_.lanes, memory());
    });
    set_operands(matrix->row_sums());
    run_sparse(matrix);
  }

  void run_pairs(const BlockChoice& choice) {
    const int32_t slices = PairedMatrix::slices_for(kernels_, channels_, taps_ * input_.planes(),
                                                    choice.entries, pixels());
    set_operands({});
    layer_.plane_step = PairedMatrix::group_rows_for(channels_);
    run_sparse(cached<PairedMatrix>({slices}, [&] {
      return PairedMatrix(parameters_.matrix(input_, taps_), kernels_, choice.entries, slices,
                          memory());
    }));
  }

  template <typename Sparse>
  void run_sparse(std::shared_ptr<Sparse> matrix) {
    layer_.weight_bytes = matrix->bytes();
    if (pixels() > 1) {
      layer_.prepare = [matrix](Job& job) {
        job.offsets = matrix->columns().offsets_for(job.inputs[0].stride);
      };
    }
    layer_.run = [matrix, operands = operands_, channels = channels_](const Job& job, int32_t) {
      matrix->multiply(operands.tile_of(job), operands.rows_of(job, channels),
                       job.part.rows.size() * job.output.width);
    };
  }

  bool suits_winograd() const {
    return unfolds_ && lowering_.node().op == Op::CONV_2D &&
           lowering_.context().in(1).type == DataType::kFloat32 &&
           Winograd::suits(sweep_, input_.channels, channels_);
  }

  void use_winograd() {
    const Winograd winograd(kernels_, sweep_, input_.channels, channels_);
    lowering_.leave_room_for(sweep_);
    layer_.inputs = {source_};
    layer_.cycles = winograd.cycles();
    layer_.rows = std::nullopt;
    layer_.row_step = 2;
    layer_.takes_addend = false;
    if (lowering_.depth() == Lowering::Depth::kPack) {
      const auto weights = cached<Winograd::Weights>({}, [&] {
        return Winograd::Weights::of(parameters_.float_weights().as<float>(), input_.channels,
                                     channels_);
      });
      layer_.weight_bytes = static_cast<int64_t>(weights->terms.size());
      layer_.scratch_cells = winograd.scratch_cells();
      layer_.run = [winograd, weights, bias = parameters_.float_bias()](const Job& job, int32_t) {
        winograd.run(job, *weights, bias);
      };
    }
  }

  // At stride 1, the rows of the window are the same planes further down, so only its columns are
  // unfolded. Gives the number of taps that are left to the kernel.
  int32_t unfold_for_dense(std::optional<LayerId> grid) {
    const Window rows = sweep_.height;
    if (rows.stride > 1 || pixels() == 1) {
      unfold(sweep_, grid);
      return 1;
    }
    const int32_t padded = to_dimension(rows.output + int64_t{rows.size - 1} * rows.dilation);
    Sweep columns = sweep_;
    columns.height = {.input = rows.input, .output = padded, .pad_before = rows.pad_before};
    unfold(columns, grid);
    layer_.rows = {
        .input = padded, .output = rows.output, .size = rows.size, .dilation = rows.dilation};
    return rows.size;
  }

  std::shared_ptr<Memory> memory() const {
    return lowering_.cache().get<Memory>({}, [] { return Memory(); });
  }

  void run_panels() {
    const auto panels = cached<Panels>({}, [&] {
      return Panels(parameters_.matrix(dense_input(), taps_), kernels_, dense_kernels(), memory());
    });
    set_operands(panels->row_sums());
    layer_.plane_step = Panels::kRowStep / operands_.rows_per_plane;
    layer_.run = [panels, operands = operands_, channels = channels_](const Job& job, int32_t) {
      panels->multiply(operands.tile_of(job), operands.rows_of(job, channels));
    };
  }

  void use_dense() {
    std::optional<LayerId> grid;
    if (runs_hybrid()) {
      const HybridInput rounded = has_grid_per_pixel_ ? HybridInput::of_pixels(lowering_, source_)
                                                      : HybridInput::of_image(lowering_, source_);
      source_ = rounded.bytes;
      grid = rounded.grid;
      if (!grid) operands_.planes_before_grids = dense_input().planes();
    } else if (parameters_.is_hybrid()) {
      round_input_in_float();
    }
    const int32_t row_taps = unfolds_ ? unfold_for_dense(grid) : 1;
    layer_.inputs = {source_};
    if (grid) layer_.inputs.push_back(*grid);
    layer_.cycles = dense_cycles();
    if (lowering_.depth() != Lowering::Depth::kPack) return;
    if (pixels() == 1) return run_panels();
    const auto matrix = cached<DenseMatrix>({}, [&] {
      const Matrix whole = parameters_.matrix(dense_input(), taps_);
      return DenseMatrix{whole.terms[0], whole.row_sums()};
    });
    set_operands(matrix->row_sums);
    layer_.weight_bytes = static_cast<int64_t>(matrix->cells.size());
    layer_.scratch_cells = dense_product().scratch_cells();
    layer_.run = [matrix, operands = operands_, product = dense_product(), channels = channels_,
                  columns = taps_ * dense_input().planes(), row_taps,
                  tap_step = ptrdiff_t{sweep_.height.dilation} * layer_.image.width](const Job& job,
                                                                                     int32_t) {
      Tile tile = operands.tile_of(job);
      tile.weights = matrix->cells.as<Cell>().data();
      tile.row_step = columns;
      tile.planes = columns / row_taps;
      tile.taps = row_taps;
      tile.tap_step = tap_step;
      product.multiply(part_of(tile, operands.rows_of(job, channels), 0, operands.rows_per_plane),
                       job.part.rows.size() * job.output.width, job.scratch);
    };
  }

  Lowering& lowering_;
  const Kernels& kernels_;
  const Parameters parameters_;
  int32_t channels_;
  // The latest layer on the way from the node's input to the product.
  LayerId source_;
  Image input_;
  int32_t taps_;
  bool unfolds_;
  bool has_grid_per_pixel_;
  Sweep sweep_;
  Layer layer_;
  Operands operands_;
  std::string why_dense_;
};

void lower_product(Lowering& lowering, const Window& height, const Window& width,
                   int32_t channels) {
  const auto [layer, kernel] = Product(lowering, height, width, channels).add();
  lowering.set_output(layer, kernel);
}

}  // namespace

void lower_convolution(Lowering& lowering) {
  const OpContext& context = lowering.context();
  const Geometry g = convolution_geometry(lowering.node(), context.in().shape, context.in(1).shape);
  if (g.groups == 1) return lower_product(lowering, g.height, g.width, g.out_channels);
  require(g.groups == g.in_channels, "it has no grouped convolution");
  lower_depthwise(lowering, g);
}

void lower_transposed_convolution(Lowering& lowering) {
  constexpr int32_t kMostRowPhases = 8;
  const Geometry g = TransposedConvolution::of(lowering.context()).geometry;
  require(g.width.stride == 2 && g.height.stride <= kMostRowPhases,
          "it takes only the stride 2 along rows");
  const Image image = lowering.output_image();
  const int32_t channels = to_dimension(int64_t{g.height.stride} * g.width.stride * image.planes() *
                                        image.channels_per_cell());
  const auto [phases, name] =
      Product(lowering, window_of_phases(g.height), window_of_phases(g.width), channels).add();
  const Sweep sweep{.height = g.height, .width = g.width, .multiplier = image.planes()};
  const auto run = [kernel = lowering.kernels().weave, sweep](const Job& job, int32_t) {
    kernel(sweep, job.inputs[0], job.output, job.part);
  };
  lowering.set_output(lowering.add({.inputs = {phases},
                                    .image = image,
                                    .cycles = lowering.cycles_for(image, 4),
                                    .run = run,
                                    .rows = std::nullopt}),
                      name + ", weave");
}

void lower_fully_connected(Lowering& lowering) {
  const Value& weights = lowering.context().in(1);
  const Image input = lowering.image_of(lowering.node().inputs[0]);
  // Reading the whole image as one row of inputs is a convolution with a window of that size.
  const bool flattens = input.channels != weights.dim(1);
  require(!flattens || int64_t{input.pixels()} * input.channels == weights.dim(1),
          "its rows are neither pixels nor whole images");
  const auto window = [&](int32_t size) {
    return Window::of(Padding::VALID, size, flattens ? size : 1, 1, 1);
  };
  lower_product(lowering, window(input.height), window(input.width), weights.dim(0));
}

}  // namespace pare::simd
