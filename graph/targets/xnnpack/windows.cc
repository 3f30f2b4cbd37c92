#include "graph/targets/xnnpack/windows.h"

#include <algorithm>

#include "runtime/ops/window.h"

namespace pare {
namespace {

int32_t span_of(const Slide& slide) { return (slide.size - 1) * slide.dilation + 1; }

// How far the first window starts before the image. Nothing unless even padding gives as many.
std::optional<int32_t> overhang(const Slide& slide, int32_t input, bool mirrored) {
  const Window window = Window::of(slide.is_same ? Padding::SAME : Padding::VALID,
                                   input + slide.pad_before + slide.pad_after, slide.size,
                                   slide.stride, slide.dilation);
  if (window.output != (input - 1) / slide.stride + 1) return {};
  const int32_t before = window.pad_before + slide.pad_before;
  return mirrored ? (window.output - 1) * slide.stride + span_of(slide) - input - before : before;
}

// Only the parity of a size matters, so these two stand for all.
std::vector<int32_t> sizes_to_try(const Slide& slide) {
  if (slide.input != kDynamic) return {slide.input};
  return {2 * span_of(slide), 2 * span_of(slide) + 1};
}

bool keeps_size(const Slide& slide) {
  return std::ranges::all_of(sizes_to_try(slide), [&](int32_t input) {
    return overhang(slide, input, false).has_value();
  });
}

std::optional<int32_t> exact_first_tap(const Slide& slide, int32_t size, bool mirrored) {
  const std::vector<int32_t> inputs = sizes_to_try(slide);
  const std::optional<int32_t> before = overhang(slide, inputs.front(), mirrored);
  if (!before || before != overhang(slide, inputs.back(), mirrored)) return {};
  const int32_t first = size / 2 - *before;
  if (first < 0 || first + span_of(slide) > size) return {};
  return first;
}

// Those that XNNPACK has a kernel for.
std::vector<int32_t> filter_sizes(const Subgraph& graph, const XnnpackRules& rules, NodeId id,
                                  const ConvolutionWindow& window) {
  const Node& node = graph.nodes[id];
  const Tensor& filter = graph.tensors[node.inputs[1]];
  if (!rules.constants().contains(node.inputs[1]) || filter.type != DataType::kFloat32) return {};
  if (rules.opens(id)) return {3};
  const int32_t stride = window.slides[0].stride;
  if (node.op != Op::DEPTHWISE_CONV_2D || stride > 2 || stride != window.slides[1].stride ||
      filter.shape[3] != graph.tensors[node.inputs[0]].shape[3])
    return {};
  return {3, 5};
}

}  // namespace

std::optional<FilterPlacement> place_filter(const Subgraph& graph, const XnnpackRules& rules,
                                            NodeId id, Mirroring mirroring) {
  const std::optional<ConvolutionWindow> window = rules.window_of(id);
  if (!window) return {};
  const auto& [height, width] = window->slides;
  const std::vector<int32_t> sizes = filter_sizes(graph, rules, id, *window);
  if (sizes.empty() || !keeps_size(height) || !keeps_size(width)) return {};
  for (const int32_t size : sizes) {
    const std::optional<int32_t> row = exact_first_tap(height, size, mirroring[0]);
    const std::optional<int32_t> column = exact_first_tap(width, size, mirroring[1]);
    if (row && column) return FilterPlacement{size, {*row, *column}, true};
  }
  for (const int32_t size : sizes) {
    if (std::max(span_of(height), span_of(width)) > size) continue;
    return FilterPlacement{
        size, {(size - span_of(height)) / 2, (size - span_of(width)) / 2}, false};
  }
  return {};
}

Array placed_filter(const Array& filter, const ConvolutionWindow& window,
                    const FilterPlacement& placement, Mirroring mirroring) {
  const auto place = [&](size_t axis, int32_t tap) {
    const Slide& slide = window.slides[axis];
    return placement.first[axis] + slide.dilation * (mirroring[axis] ? slide.size - 1 - tap : tap);
  };
  const Shape shape = {filter.shape[0], placement.size, placement.size, filter.shape[3]};
  const int64_t channels = shape[3];
  std::vector<float> values(element_count(shape));
  const float* source = filter.as<float>().data();
  for (int64_t out = 0; out < shape[0]; ++out) {
    for (int32_t row = 0; row < filter.shape[1]; ++row) {
      for (int32_t column = 0; column < filter.shape[2]; ++column, source += channels) {
        const int64_t tap = (out * shape[1] + place(0, row)) * shape[2] + place(1, column);
        std::copy_n(source, channels, &values[tap * channels]);
      }
    }
  }
  return Array::of(shape, std::move(values));
}

}  // namespace pare
