#pragma once

#include <array>
#include <optional>

#include "graph/builder.h"

namespace pare {

// The options of CONV_2D or DEPTHWISE_CONV_2D, in a form that can be changed. Pairs are height,
// width.
struct ConvolutionOptions {
  Padding padding;
  std::array<int32_t, 2> strides;
  std::array<int32_t, 2> dilations;
  Activation activation;
  std::optional<int32_t> depth_multiplier;

  // Nothing if another op makes `result`.
  static std::optional<ConvolutionOptions> of(Wire result) {
    const auto read = [](const auto& o, std::optional<int32_t> multiplier) {
      return ConvolutionOptions{o.padding(),
                                {o.stride_h(), o.stride_w()},
                                {o.dilation_h(), o.dilation_w()},
                                o.activation(),
                                multiplier};
    };
    const Node* node = result.producer();
    if (node && node->op == Op::CONV_2D)
      return read(result.options<fb::Conv2DOptions>(), std::nullopt);
    if (!node || node->op != Op::DEPTHWISE_CONV_2D) return std::nullopt;
    const auto& options = result.options<fb::DepthwiseOptions>();
    return read(options, options.depth_multiplier());
  }

  Options to_options() const {
    return depth_multiplier
               ? Options::make(fb::CreateDepthwiseOptions, padding, strides[1], strides[0],
                               *depth_multiplier, activation, dilations[1], dilations[0])
               : Options::make(fb::CreateConv2DOptions, padding, strides[1], strides[0], activation,
                               dilations[1], dilations[0], 0);
  }
};

}  // namespace pare
