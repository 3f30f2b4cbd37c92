#include "quantizer/reconstruction.h"

#include "quantizer/layer_fit.h"
#include "training/data/progress.h"
#include "training/frontier.h"

namespace pare {
namespace {

// What the activations of all samples in flight may take, unless the weights take more, and the
// fewest samples at any cost.
constexpr int64_t kFrontierBytes = 64 << 20;
constexpr size_t kFewestSamples = 8;

// The mean of fewer rows than this has more noise than a layer's bias has error.
constexpr int64_t kFewestRows = 8;
// Biases need only the inputs' means, and narrow blocks spare the work on their covariance.
constexpr int64_t kBlockForBiases = 16;

class Refiner {
 public:
  Refiner(const Model& source, const Plan& plan, const Samples& samples,
          const ReconstructionOptions& options, Emitted& emitted)
      : source_(source.main()),
        plan_(plan),
        options_(options),
        emitted_(emitted),
        exact_(options.unshrunk ? options.unshrunk->model : source, samples, options.threads),
        quantized_(emitted.model, samples, options.threads) {}

  const Stretches& stretches() const { return exact_.stretches(); }

  void refine(NodeId id, size_t sample_count) {
    const Node& node = source_.nodes[id];
    const Node& twin = emitted_.model.main().nodes[emitted_.nodes[id]];
    exact_.advance(id, sample_count);
    quantized_.advance(emitted_.nodes[id], sample_count);
    const PatchLayer layer = PatchLayer::of(node, exact_.stored(0, node.inputs[0]).shape,
                                            source_.tensors[node.inputs[1]].shape);
    const bool is_adjustable = plan_.recipes.nodes[id].is_adjustable();
    const bool fits_weights = options_.fitting == Fitting::kWeights && is_adjustable;
    measure(node, twin, layer, fits_weights, sample_count);
    if (moments_.all[0].count() < kFewestRows) return;
    LayerFit fit(layer, moments_, RealLayer::read(source_, node), options_.threads);
    const LayerFormat format = format_of(source_, id, plan_);
    const std::vector<Grid> grids = fits_weights
                                        ? fit.refit_and_round(rounders_, format, options_.clip)
                                        : fit.round_to_nearest(format, is_adjustable);
    fit.correct_bias();
    format.store(fit.result(), grids, emitted_.model.main(), twin);
  }

 private:
  // Dense layers on one input, as attention's three are, have the same moments.
  void measure(const Node& node, const Node& twin, const PatchLayer& layer, bool fits_weights,
               size_t sample_count) {
    const std::optional<Measured> wanted = std::tuple(twin.inputs[0], layer.fan_in(), fits_weights);
    const bool is_dense = node.op == Op::FULLY_CONNECTED;
    if (is_dense && measured_ == wanted) return;
    measured_ = is_dense ? wanted : std::nullopt;
    const auto inputs_of = [&](size_t sample) {
      const Array exact = exact_.real(sample, node.inputs[0]);
      return LayerMoments::Inputs{
          options_.unshrunk ? options_.unshrunk->in_new_units(node.inputs[0], exact) : exact,
          quantized_.real(sample, twin.inputs[0])};
    };
    moments_ =
        LayerMoments::measure(node, layer, fits_weights ? options_.widest_block : kBlockForBiases,
                              sample_count, inputs_of, options_.threads);
    if (fits_weights) rounders_ = rounders_for(moments_, options_.threads);
  }

  const Subgraph& source_;
  const Plan& plan_;
  const ReconstructionOptions& options_;
  Emitted& emitted_;
  Frontier exact_;
  Frontier quantized_;
  // Of the last layer: its input, that one's width, and whether its weights were fitted.
  using Measured = std::tuple<TensorId, int64_t, bool>;
  std::optional<Measured> measured_;
  LayerMoments moments_;
  std::vector<Rounder> rounders_;
};

// Early layers have large activations, but many patches per sample. The counts never fall, so each
// sample goes through each node once.
std::vector<size_t> sample_counts(const Subgraph& sized, const Stretches& stretches,
                                  const std::vector<NodeId>& layers, size_t count) {
  constexpr int64_t kBytesPerValue = sizeof(float) + 1;
  int64_t weight_bytes = 0;
  for (const Tensor& tensor : sized.tensors)
    weight_bytes += static_cast<int64_t>(tensor.data.size());
  const std::vector<int64_t> waiting = stretches.waiting_values(sized);
  std::vector<size_t> counts(layers.size());
  for (size_t i = layers.size(); i-- > 0;) {
    const int64_t bytes = 1 + kBytesPerValue * waiting[layers[i]];
    const auto fitting = static_cast<size_t>(std::max(kFrontierBytes, weight_bytes) / bytes);
    counts[i] = count = std::min(count, std::max(fitting, kFewestSamples));
  }
  return counts;
}

// 8-bit weights lose too little beside dynamic activations to be worth the time.
bool is_fitted(const Subgraph& graph, const Plan& plan, const Emitted& emitted, NodeId id) {
  if (!PatchLayer::is_layer(graph.nodes[id])) return false;
  const Placed& placed = plan.recipes.nodes[id];
  if (placed.recipe.is_integer()) return true;
  const Subgraph& stored = emitted.model.main();
  const TensorId bias = graph.nodes[id].input(2);
  return placed.is_adjustable() && bias != kAbsent && graph.tensors[bias].is_constant() &&
         stored.tensors[stored.nodes[emitted.nodes[id]].inputs[1]].type == DataType::kInt4;
}

}  // namespace

void reconstruct_layers(const Model& source, const Plan& plan, const Samples& samples,
                        const ReconstructionOptions& options, Emitted& emitted) {
  if (options.fitting == Fitting::kNothing) return;
  std::vector<NodeId> layers;
  for (NodeId id = 0; id < std::ssize(source.main().nodes); ++id) {
    if (is_fitted(source.main(), plan, emitted, id)) layers.push_back(id);
  }
  Refiner refiner(source, plan, samples, options, emitted);
  const std::vector<size_t> counts = sample_counts(sized_for(source, samples.inputs(0)),
                                                   refiner.stretches(), layers, samples.size());
  Progress progress("fitting layers", std::ssize(layers));
  for (int64_t i = 0; i < std::ssize(layers); ++i) {
    refiner.refine(layers[i], counts[i]);
    progress.update(i + 1);
  }
}

}  // namespace pare
