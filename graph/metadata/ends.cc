#include "graph/metadata/ends.h"

#include <algorithm>
#include <cmath>

#include "graph/metadata/standard.h"

namespace pare {
namespace {

using Ends = std::vector<std::unique_ptr<standard::EndT>>;

bool has_one_grid(const Tensor& tensor) {
  return tensor.is_quantized() && !tensor.quantization.per_channel() &&
         (is_8bit(tensor.type) || tensor.type == DataType::kInt16);
}

// Some writers bound a quantized score by 0 and 1, which are its real values already.
standard::BoundsT real_bounds(standard::BoundsT bounds, const Tensor& tensor) {
  const auto is_small = [](float bound) { return std::abs(bound) <= 1; };
  if (!has_one_grid(tensor) || std::ranges::all_of(bounds.highest, is_small)) return bounds;
  const Quantization& grid = tensor.quantization;
  for (std::vector<float>* values : {&bounds.lowest, &bounds.highest}) {
    for (float& value : *values)
      value = grid.scale() * (value - static_cast<float>(grid.zero_point()));
  }
  return bounds;
}

void mend(standard::EndT& end, const standard::EndT& old_end, const Tensor& now,
          const Tensor& before) {
  const bool is_same = now.type == before.type && now.quantization.same_grid(before.quantization);
  if (is_same || !end.bounds || !old_end.bounds) return;
  const standard::BoundsT real = real_bounds(*old_end.bounds, before);
  end.bounds->lowest = stored_bounds(real.lowest, now, false);
  end.bounds->highest = stored_bounds(real.highest, now, true);
}

Ends reordered(const Ends& ends, const std::vector<TensorId>& from,
               const std::vector<TensorId>& to) {
  Ends result;
  for (const TensorId id : to) {
    const size_t place = std::ranges::find(from, id) - from.begin();
    result.push_back(place < std::min(from.size(), ends.size())
                         ? std::make_unique<standard::EndT>(*ends[place])
                         : std::make_unique<standard::EndT>());
  }
  return result;
}

}  // namespace

void mend_value_bounds(Model& model, const Model& source) {
  const std::optional<StandardMetadata> old = usable_metadata(source);
  const std::optional<StandardMetadata> metadata = usable_metadata(model);
  if (!old || !metadata) return;
  const size_t graphs = std::min({metadata->graphs.size(), old->graphs.size(),
                                  model.subgraphs.size(), source.subgraphs.size()});
  for (size_t index = 0; index < graphs; ++index) {
    const Subgraph& now = model.subgraphs[index];
    const Subgraph& before = source.subgraphs[index];
    const auto mend_all = [&](Ends standard::GraphT::*side, std::vector<TensorId> Subgraph::*ids) {
      const Ends& ends = *metadata->graphs[index].*side;
      const Ends& old_ends = *old->graphs[index].*side;
      const size_t count =
          std::min({ends.size(), old_ends.size(), (now.*ids).size(), (before.*ids).size()});
      for (size_t i = 0; i < count; ++i)
        mend(*ends[i], *old_ends[i], now.tensors[(now.*ids)[i]], before.tensors[(before.*ids)[i]]);
    };
    mend_all(&standard::GraphT::inputs, &Subgraph::inputs);
    mend_all(&standard::GraphT::outputs, &Subgraph::outputs);
  }
  store_metadata(model, *metadata);
}

void describe_as_main(Model& model, int32_t index, const Subgraph& main) {
  const Subgraph& stored = model.subgraphs[index];
  if (index == 0 && main.inputs == stored.inputs && main.outputs == stored.outputs) return;
  std::optional<StandardMetadata> metadata = usable_metadata(model);
  if (!metadata || metadata->graphs.empty()) return;
  standard::GraphT graph;
  if (index < std::ssize(metadata->graphs)) graph = *metadata->graphs[index];
  graph.inputs = reordered(graph.inputs, stored.inputs, main.inputs);
  graph.outputs = reordered(graph.outputs, stored.outputs, main.outputs);
  *metadata->graphs[0] = std::move(graph);
  // A field that is newer than Pare must not keep the signature from running.
  remove_metadata(model);
  store_metadata(model, *metadata);
}

std::vector<float> stored_bounds(std::vector<float> reals, const Tensor& tensor, bool are_upper) {
  // In steps. A bound that lies on a step stays there, although float32 is not exact.
  constexpr float kSlack = 1e-3F;
  if (!has_one_grid(tensor)) return reals;
  const IntegerRange range = range_of(tensor.type);
  for (float& value : reals) {
    const float steps =
        value / tensor.quantization.scale() + static_cast<float>(tensor.quantization.zero_point());
    // Adding zero turns -0 into 0.
    value =
        0.0F + std::clamp<float>(are_upper ? std::ceil(steps - kSlack) : std::floor(steps + kSlack),
                                 static_cast<float>(range.min), static_cast<float>(range.max));
  }
  return reals;
}

}  // namespace pare
