// PAD, then a VALID convolution, becomes a SAME convolution where the amounts are exactly SAME's.
#include "converter/passes/passes.h"
#include "graph/convolution_options.h"
#include "runtime/ops/window.h"

namespace pare {

Wire fuse_padding(Wire result) {
  std::optional<ConvolutionOptions> options = ConvolutionOptions::of(result);
  const Wire padded = result.in(0);
  if (!options || options->padding != Padding::VALID || !padded.is(Op::PAD) ||
      !padded.in(1).is_constant())
    return {};
  const Wire x = padded.in(0);
  if (x.dim(1) == kDynamic || x.dim(2) == kDynamic) return {};
  options->padding = Padding::SAME;
  const Geometry g =
      convolution_geometry({.op = result.producer()->op, .options = options->to_options()},
                           x.shape(), result.in(1).shape());
  // Padding after the last window is never read, so more of it changes nothing.
  const Ints amounts = ints_of(padded.in(1));
  const bool is_same = amounts[2] == g.height.pad_before && amounts[4] == g.width.pad_before &&
                       g.output_shape() == result.shape() && amounts[0] + amounts[1] == 0 &&
                       amounts[6] + amounts[7] == 0;
  return is_same ? reemit(result, {x, result.in(1), result.in(2)}, options->to_options()) : Wire();
}

}  // namespace pare
