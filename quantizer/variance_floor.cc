#include "quantizer/variance_floor.h"

#include <cmath>
#include <map>

#include "graph/edit.h"
#include "graph/ops.h"
#include "quantizer/calibration.h"
#include "quantizer/structure.h"

namespace pare {
namespace {

constexpr size_t kSamplesForFloors = 256;
// Rows of padding lie beyond a gap of this ratio in the variances, which is 8 in their roots.
constexpr float kLeastGap = 64;
// Other inputs may have rows with less variance than the samples had.
constexpr float kRoom = 2;

std::optional<float> floor_for(const TensorStatistics& variances) {
  std::vector<float> values;
  for (size_t bin = 0; bin < variances.histogram.size(); ++bin) {
    const float centre = TensorStatistics::bin_centre(bin);
    if (variances.histogram[bin] > 0 && std::isfinite(centre)) values.push_back(centre);
  }
  std::ranges::sort(values);
  // Padding gives one value, the epsilon.
  if (values.size() < 2 || values[1] < kLeastGap * values[0]) return std::nullopt;
  return values[1] / kRoom;
}

}  // namespace

void put_floors_under_variances(Model& model, const Samples& samples, int threads) {
  const Structure structure(model.main());
  std::vector<TensorId> variances;
  for (const Node& node : model.main().nodes) {
    if (node.op == Op::RSQRT && structure.is_root_of_variance(node))
      variances.push_back(node.inputs[0]);
  }
  const std::vector<TensorStatistics> seen =
      calibrate(model, variances, samples.first(kSamplesForFloors), threads);
  std::map<TensorId, float> floors;
  for (const TensorId id : variances) {
    if (const std::optional<float> floor = floor_for(seen[id])) floors[id] = *floor;
  }
  if (floors.empty()) return;
  edit(model, 0, [&](Builder& builder) {
    for (NodeId id = 0, count = builder.node_count(); id < count; ++id) {
      const Node* node = builder.node(id);
      if (!node || node->op != Op::RSQRT || !floors.contains(node->inputs[0])) continue;
      const Wire root(builder, node->outputs[0]);
      builder.insert_at(id);
      builder.set_name_hint(root.tensor().name);
      builder.replace(root, unary(Op::RSQRT, maximum(root.in(0), floors.at(root.in(0).id()))));
    }
  });
}

}  // namespace pare
