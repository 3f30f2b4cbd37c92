#include "training/data/tasks/targets.h"

#include <algorithm>
#include <cmath>

#include "training/data/npy.h"

namespace pare {
namespace {

// A one-hot vector, or the 0 or 1 of a single score.
bool is_class(const std::vector<float>& row) {
  const auto ones = std::ranges::count(row, 1.0F);
  return ones + std::ranges::count(row, 0.0F) == std::ssize(row) && (ones == 1 || row.size() == 1);
}

}  // namespace

bool holds_targets(const Buffer& file, const Model& model) {
  if (!NpyFile::is_npy(file) || model.main().outputs.empty()) return false;
  const NpyFile rows(file);
  if (!is_float(rows.type()) || rows.shape().empty() || rows.shape()[0] == 0) return false;
  const Tensor& output = model.main().tensors[model.main().outputs[0]];
  if (rows.row(0).size() != element_count(output.shape)) return false;
  for (int32_t i = 0; i < rows.shape()[0]; ++i) {
    if (!is_class(rows.row(i).to_vector<float>())) return true;
  }
  return false;
}

Annotations open_targets(const Buffer& file, size_t count) {
  require(NpyFile::is_npy(file), "targets must be an .npy file with a row for each sample");
  const NpyFile rows(file);
  require(rows.type() != DataType::kString && !rows.shape().empty() &&
              std::cmp_equal(rows.shape()[0], count),
          "it has the shape {}, but there are {} samples. Give a row of numbers for each",
          to_string(rows.shape()), count);
  const auto read = [rows](size_t index) {
    return Annotation{rows.row(static_cast<int64_t>(index)).cast(DataType::kFloat32)};
  };
  for (size_t i = 0; i < count; ++i) {
    const Array row = read(i).values;
    require(std::ranges::all_of(row.as<float>(), [](float value) { return std::isfinite(value); }),
            "row {} has NaN or infinity. Leave that sample out", i);
  }
  return read;
}

}  // namespace pare
