// Pooling over windows, over the whole image, and to a given size.
#include <algorithm>

#include "converter/keras/call.h"

namespace pare::keras {
namespace {

bool takes_maximum(const Call& c) { return c.layer.class_name.find("Max") != std::string::npos; }
Op reduction_of(const Call& c) { return takes_maximum(c) ? Op::REDUCE_MAX : Op::MEAN; }
Op pooling_of(const Call& c) { return takes_maximum(c) ? Op::MAX_POOL_2D : Op::AVERAGE_POOL_2D; }

Results lower_global(const Call& c) {
  const Wire x = c.channels_last(c.real());
  const bool keeps = c.flag("keepdims");
  Ints axes = sequence(c.spatial_axes() + 1);
  axes.erase(axes.begin());
  Wire y;
  if (c.layer.class_name == "GlobalAveragePooling1D" && c.mask()) {
    const Wire counts = expand_dims(cast(c.mask(), DataType::kFloat32), -1);
    y = reduce(Op::SUM, x * counts, axes, keeps) / reduce(Op::SUM, counts, axes, keeps);
  } else {
    y = reduce(reduction_of(c), x, axes, keeps);
  }
  return keeps ? c.in_own_format(y) : y;
}

// Window i of n reaches from floor(i * size / n) to ceil((i + 1) * size / n).
Wire pool_axis_to(Op reduction, Wire x, int axis, int64_t count) {
  const int64_t size = x.dim(axis);
  Wires windows;
  for (int64_t i = 0; i < count; ++i) {
    const Wire window = slice(x, axis, to_dimension(i * size / count),
                              to_dimension(((i + 1) * size + count - 1) / count));
    windows.push_back(reduce(reduction, window, {axis}, true));
  }
  return concat(windows, axis);
}

}  // namespace

Results lower_pooling(const Call& c) {
  require(!c["pool_size"].is_null(), "it is not one of Keras's own. {}", kExportRemedy);
  const int axes = c.spatial_axes();
  const Ints sizes = c.per_axis("pool_size", axes, 2);
  const Sliding sliding = sliding_of(c, axes);
  return c.in_own_format(pool(pooling_of(c), c.channels_last(c.real()), sliding.padding, sizes,
                              c["strides"].is_null() ? sizes : sliding.strides));
}

Results lower_adaptive_pooling(const Call& c) {
  constexpr int32_t kMostWindows = 4096;
  const int axes = c.spatial_axes();
  const Ints counts = c.per_axis("output_size", axes, 1);
  Wire x = c.channels_last(c.real());
  Ints sizes;
  for (int i = 0; i < axes; ++i) {
    require(x.dim(i + 1) > 0 && counts[i] > 0 && counts[i] <= kMostWindows,
            "it needs an input of known size, and from 1 to {} windows along each axis. Give the "
            "shape with --input",
            kMostWindows);
    if (x.dim(i + 1) % counts[i] != 0) x = pool_axis_to(reduction_of(c), x, i + 1, counts[i]);
    sizes.push_back(x.dim(i + 1) / counts[i]);
  }
  return c.in_own_format(pool(pooling_of(c), x, Padding::VALID, sizes, sizes));
}

std::vector<Kind> pooling_layers() {
  return {
      {"MaxPooling1D MaxPooling2D MaxPooling3D AveragePooling1D AveragePooling2D AveragePooling3D",
       lower_pooling},
      {"GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D GlobalAveragePooling1D "
       "GlobalAveragePooling2D GlobalAveragePooling3D",
       lower_global},
      {"AdaptiveMaxPooling1D AdaptiveMaxPooling2D AdaptiveMaxPooling3D AdaptiveAveragePooling1D "
       "AdaptiveAveragePooling2D AdaptiveAveragePooling3D",
       lower_adaptive_pooling},
  };
}

}  // namespace pare::keras
