#include "pruning/layer_rows.h"

#include <algorithm>
#include <numeric>

#include "graph/origin.h"
#include "pruning/body_probe.h"
#include "pruning/windows.h"
#include "training/data/parallel.h"

namespace pare {
namespace {

constexpr int64_t kFewestViews = 128;
// A seldom active channel has next to no variance in the samples. It is taken to reach its largest
// value at least once in this many rows.
constexpr float kRowsPerPeak = 4096;
// The dense weights count as much as this many rows per input. That decides where rows are few.
constexpr double kPriorRowsPerInput = 0.25;
// The same where the rows are many, but come from few pictures.
constexpr double kPriorWindowsPerInput = 0.2;
// With more, such a fit is little better than pruning by magnitude.
constexpr double kMostPriorOfWindows = 0.5;

// The positions of a layer in one view, for one run of a node after another.
class Positions {
 public:
  // `nodes` says for each input which node it was given to.
  Positions(const Model& model, const PrunableLayer& layer, const std::vector<NodeId>& nodes,
            std::vector<Array> inputs)
      : inputs_(std::move(inputs)) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      layers_.push_back(PatchLayer::of(layer.graph_in(model).nodes[nodes[i]], inputs_[i].shape,
                                       layer.layer.weight_shape));
      count_ += layers_.back().positions();
    }
    require(count_ > 0 || layer.is_in_body(), "its input is empty");
  }

  int64_t count() const { return count_; }
  const Geometry& geometry() const { return layers_[0].geometry; }

  // Also copies that position of `outputs`, if there are any.
  void read(int64_t position, float* patch, const std::vector<Array>& outputs,
            float* target) const {
    size_t node = 0;
    while (position >= layers_[node].positions()) position -= layers_[node++].positions();
    layers_[node].read_patch(inputs_[node].as<float>().data(), position, patch);
    if (outputs.empty()) return;
    const int64_t width = layers_[node].outputs();
    require(outputs[node].size() == width * layers_[node].positions(),
            "its size depends on the data, so it cannot be refitted. Leave it out with --skip");
    std::copy_n(&outputs[node].as<float>()[position * width], width, target);
  }

 private:
  std::vector<Array> inputs_;
  std::vector<PatchLayer> layers_;
  int64_t count_ = 0;
};

// Whether the layer is to go back to a model in which it has no bias.
bool stays_without_bias(const Model& model, const PrunableLayer& layer) {
  if (!has_way_back(layer.tensor(model))) return false;
  const TensorId id = layer.first_node(model).input(2);
  if (id == kAbsent) return true;
  const Tensor& bias = layer.graph_in(model).tensors[id];
  return !has_way_back(bias) && std::ranges::all_of(bias.values().to_vector<float>(),
                                                    [](float value) { return value == 0; });
}

void centre(LayerRows& rows, const Model& model, const PrunableLayer& layer) {
  Matrix& inputs = rows.inputs;
  const int64_t width = inputs.columns - 1;
  if (stays_without_bias(model, layer)) return rows.mean_patch.resize(width);
  std::vector<double> sums(width);
  for (int64_t i = 0; i < inputs.rows; ++i)
    std::transform(sums.begin(), sums.end(), inputs.row(i), sums.begin(), std::plus<>());
  for (const double sum : sums)
    rows.mean_patch.push_back(static_cast<float>(sum / static_cast<double>(inputs.rows)));
  for (int64_t i = 0; i < inputs.rows; ++i) {
    float* row = inputs.row(i);
    std::transform(row, row + width, rows.mean_patch.begin(), row, std::minus<>());
    row[width] = 1;
  }
}

Clamp clamp_of(const Model& model, const PrunableLayer& layer) {
  return Clamp::of(layer.first_node(model).activation());
}

float dot(const std::vector<float>& patch, const float* weights) {
  return static_cast<float>(std::inner_product(patch.begin(), patch.end(), weights, 0.0));
}

Matrix stacked(const std::vector<LayerRows>& parts, Matrix LayerRows::*matrix,
               const std::vector<int64_t>& places) {
  Matrix all(std::ssize(places), (parts[0].*matrix).columns);
  auto place = places.begin();
  for (const LayerRows& part : parts) {
    for (int64_t i = 0; i < (part.*matrix).rows; ++i)
      std::copy_n((part.*matrix).row(i), all.columns, all.row(*place++));
  }
  return all;
}

// How often a body runs depends on the view, so each view gives as many rows as it has.
LayerRows collect_in_body(const Model& model, const PrunableLayer& layer, const Views& views,
                          int64_t rows, int threads) {
  BodyProbe probe(model, layer.graph, layer.nodes, threads);
  const int64_t first_runs = std::ssize(probe.run(0, views.inputs(0)).nodes);
  const int64_t available =
      std::clamp<int64_t>(first_runs * layer.layer.positions(), 1, kPositionsPerView);
  const int64_t view_count =
      std::min<int64_t>(std::max(rows / available, kFewestViews), views.size());
  std::vector<LayerRows> parts(view_count);
  parallel_for(view_count, threads, [&](size_t view, int worker) {
    const BodyProbe::Runs runs = probe.run(worker, views.inputs(view));
    const Positions positions(model, layer, runs.nodes, runs.inputs);
    const std::vector<int64_t> chosen =
        views.choose(view, positions.count(), std::max<int64_t>(rows / view_count, 1));
    LayerRows& part = parts[view] = {Matrix(std::ssize(chosen), layer.layer.fan_in() + 1),
                                     Matrix(std::ssize(chosen), layer.layer.outputs())};
    for (int64_t i = 0; i < std::ssize(chosen); ++i)
      positions.read(chosen[i], part.inputs.row(i), runs.outputs, part.targets.row(i));
  });
  int64_t count = 0;
  for (const LayerRows& part : parts) count += part.inputs.rows;
  const std::vector<int64_t> places = views.choose(views.size(), count, count);
  LayerRows result{stacked(parts, &LayerRows::inputs, places),
                   stacked(parts, &LayerRows::targets, places), clamp_of(model, layer)};
  if (count > 0) centre(result, model, layer);
  return result;
}

}  // namespace

bool LayerRows::suits(const Model& model, const PrunableLayer& layer) {
  const Subgraph& graph = layer.graph_in(model);
  const TensorId bias = graph.nodes[layer.nodes[0]].input(2);
  int64_t readers = 0;
  for (const Node& node : graph.nodes) readers += std::ranges::count(node.inputs, layer.weights);
  return layer.layer.groups() == 1 && layer.tensor(model).shared_number == 0 &&
         readers == std::ssize(layer.nodes) &&
         (bias == kAbsent || graph.tensors[bias].is_constant()) &&
         std::ranges::all_of(layer.nodes, [&](NodeId id) {
           const Node& node = graph.nodes[id];
           return node.input(2) == bias &&
                  node.activation() == graph.nodes[layer.nodes[0]].activation();
         });
}

LayerRows LayerRows::collect(Watcher& given, Watcher* wanted, const PrunableLayer& layer,
                             int64_t rows, bool in_windows) {
  const Views& views = given.views();
  const int threads = given.threads();
  if (layer.is_in_body()) return collect_in_body(given.model(), layer, views, rows, threads);
  const Watcher::Reader inputs = given.inputs_of(layer);
  const Watcher::Reader outputs = wanted ? wanted->outputs_of(layer) : nullptr;
  const int64_t available = Positions(given.model(), layer, layer.nodes, inputs(0, 0)).count();
  const int64_t view_count = std::min<int64_t>(
      std::max(rows / std::min(available, kPositionsPerView), kFewestViews), views.size());
  const int64_t window = in_windows ? kWindowPositions : 1;
  const int64_t per_view = std::max<int64_t>(std::min(rows / view_count, available) / window, 1);
  const int64_t windows = view_count * per_view;

  LayerRows result{.inputs = Matrix(windows * window, layer.layer.fan_in() + 1),
                   .targets = Matrix(windows * window, wanted ? layer.layer.outputs() : 0),
                   .clamp = wanted ? clamp_of(given.model(), layer) : Clamp{},
                   .window = window,
                   .windows_per_input = pare::windows_per_input(layer, views.sample_count())};
  const std::vector<int64_t> places = views.choose(views.size(), windows, windows);
  parallel_for(view_count, threads, [&](size_t view, int worker) {
    const Positions positions(given.model(), layer, layer.nodes, inputs(worker, view));
    const std::vector<Array> targets = outputs ? outputs(worker, view) : std::vector<Array>();
    const std::vector<int64_t> chosen = views.choose(view, positions.count(), per_view);
    for (int64_t i = 0; i < per_view; ++i) {
      const int64_t corner = chosen[i % chosen.size()];
      int64_t row = places[view * per_view + i] * window;
      for (const int64_t position :
           in_windows ? window_at(positions.geometry(), corner) : std::vector{corner}) {
        positions.read(position, result.inputs.row(row), targets, result.targets.row(row));
        ++row;
      }
    }
  });
  centre(result, given.model(), layer);
  return result;
}

void LayerRows::give_own_bias(Model& model, const PrunableLayer& layer) {
  const LayerRows none{.mean_patch = std::vector<float>(layer.layer.fan_in())};
  none.write(model, layer, none.read(model, layer));
}

Curvature::Doubt LayerRows::doubt() const {
  const int64_t fan_in = inputs.columns - 1;
  Curvature::Doubt doubt{
      std::vector<float>(fan_in),
      std::max(kPriorRowsPerInput * static_cast<double>(fan_in) / static_cast<double>(inputs.rows),
               std::min(kPriorWindowsPerInput / windows_per_input, kMostPriorOfWindows))};
  for (int64_t i = 0; i < inputs.rows; ++i) {
    std::transform(
        doubt.variances.begin(), doubt.variances.end(), inputs.row(i), doubt.variances.begin(),
        [](float most, float value) { return std::max(most, value * value / kRowsPerPeak); });
  }
  return doubt;
}

Matrix LayerRows::errors(const Matrix& weights, Band part, int threads) const {
  Matrix result =
      product(inputs.view().row_range(part.first, part.size), weights.view().transposed(), threads);
  std::transform(result.values.begin(), result.values.end(), targets.row(part.first),
                 result.values.begin(),
                 [clamp = clamp](float value, float target) { return target - clamp(value); });
  return result;
}

Matrix LayerRows::read(const Model& model, const PrunableLayer& layer) const {
  const Subgraph& graph = layer.graph_in(model);
  const Matrix weights = layer.read(model);
  const TensorId bias = graph.nodes[layer.nodes[0]].input(2);
  const std::vector<float> biases = bias == kAbsent
                                        ? std::vector<float>(weights.rows)
                                        : graph.tensors[bias].values().to_vector<float>();
  Matrix result(weights.rows, weights.columns + 1);
  for (int64_t i = 0; i < weights.rows; ++i) {
    std::copy_n(weights.row(i), weights.columns, result.row(i));
    result.row(i)[weights.columns] = biases[i] + dot(mean_patch, weights.row(i));
  }
  return result;
}

Matrix LayerRows::taken_from(const LayerRows& other, Matrix weights) const {
  for (int64_t i = 0; i < weights.rows; ++i) {
    float* row = weights.row(i);
    row[weights.columns - 1] += dot(mean_patch, row) - dot(other.mean_patch, row);
  }
  return weights;
}

void LayerRows::write(Model& model, const PrunableLayer& layer, const Matrix& weights) const {
  Subgraph& graph = model.subgraphs[layer.graph];
  const int64_t fan_in = weights.columns - 1;
  layer.write(model, Matrix::copy_of(weights.view().column_range(0, fan_in)));
  if (stays_without_bias(model, layer)) return;
  std::vector<float> biases;
  for (int64_t i = 0; i < weights.rows; ++i)
    biases.push_back(weights.row(i)[fan_in] - dot(mean_patch, weights.row(i)));
  const TensorId old = graph.nodes[layer.nodes[0]].input(2);
  const TensorId bias = graph.add_tensor(Tensor::constant(
      Array::vector(biases), old == kAbsent ? layer.name + "/bias" : graph.tensors[old].name));
  if (old != kAbsent) graph.tensors[bias].origin = graph.tensors[old].origin;
  for (const NodeId id : layer.nodes) {
    Node& node = graph.nodes[id];
    node.inputs = {node.inputs[0], node.inputs[1], bias};
    node.version = 0;
  }
}

}  // namespace pare
