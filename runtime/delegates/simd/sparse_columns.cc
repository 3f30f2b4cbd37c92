#include "runtime/delegates/simd/sparse_columns.h"

#include <algorithm>

namespace pare::simd {

std::shared_ptr<const SparseColumns::Offsets> SparseColumns::offsets_for(ptrdiff_t stride) const {
  std::erase_if(offsets_, [](const auto& known) { return known.second.expired(); });
  if (offsets_.contains(stride)) return offsets_.at(stride).lock();
  auto offsets = std::make_shared<Offsets>(indices_.size() + 1);
  std::ranges::transform(indices_, offsets->begin(),
                         [=](uint16_t column) { return static_cast<uint32_t>(column * stride); });
  offsets_[stride] = offsets;
  return offsets;
}

}  // namespace pare::simd
