#pragma once

#include <set>

#include "converter/building/frame.h"
#include "converter/building/initializer.h"
#include "converter/building/windows.h"
#include "converter/keras/kinds.h"
#include "converter/keras/tensors.h"

namespace pare::keras {

// What all of one conversion shares.
struct Context {
  struct KeptState {
    State variable;
    Wire value;
  };

  Version version;
  Frame& frame;
  Initializer& initializer;
  bool keeps_way_back = false;
  // Of stateful layers, by the cell and the number of the state.
  std::map<std::pair<const Layer*, size_t>, KeptState> state = {};
  // Tensors that have lost their masks since they were made.
  std::set<TensorId> unmasked = {};
  // Whether a call around this one was made with training=True.
  bool is_training = false;
  size_t calls = 0;
  int depth = 0;
};

struct Arguments {
  Setting::List positional;
  Setting::Map named = {};
  // These take the place of the layer's own.
  std::map<std::string, Wire, std::less<>> weights = {};

  static Arguments of(Flow input) { return {{Setting(input)}}; }
};

// Lowers one call of a layer or a model. Errors name the layer.
Flows apply(Context& context, const Layer& layer, const Arguments& arguments);

// One call of a layer, with its arguments already lowered.
class Call {
 public:
  Call(Context& shared, const Layer& called, const Arguments& given)
      : context(shared), layer(called), arguments(given) {}

  bool since(Version version) const { return context.version >= version; }

  // A named argument, or else an entry of the configuration. `names` has spaces between names that
  // mean the same. Null if there is none.
  const Setting& operator[](std::string_view names) const;
  // The same, unless the call has that many positional arguments.
  const Setting& argument(size_t position, std::string_view names = "") const;
  // These take a null for the fallback.
  bool flag(std::string_view names, bool fallback = false) const;
  int32_t integer(std::string_view names, int32_t fallback) const;
  double number(std::string_view names, double fallback) const;
  std::string text(std::string_view names, const std::string& fallback) const;
  // An integer for each of `count` axes, from a list or from one for all.
  Ints per_axis(std::string_view names, int count, int32_t fallback) const;
  // Says that these settings cannot change the result.
  void ignore(std::string_view names) const;
  void ignore_all() const;
  // Fails if the layer's function passed over a setting that may matter.
  void require_all_read() const;

  // The type that an op is asked to give.
  DataType result_type(DataType fallback) const;

  // A tensor as it is, and numbers as a constant.
  Wire tensor(const Setting& value) const;
  // All tensors of the first argument, with the constants that a list has among them.
  Flows inputs() const;
  // The first argument: as it is, and as floats.
  Wire input() const { return tensor(argument(0)); }
  Wire real() const { return cast(input(), DataType::kFloat32); }
  // The argument "mask", or else the first input's own. May be absent.
  Wire mask() const;

  // Absent if the layer has no such weight. Floats of any width are float32.
  Wire weight(std::string_view name) const;
  Wire constant(Array values) const {
    return context.frame.builder().add_constant(std::move(values));
  }

  // Between the layer's data_format and the one that TFLite has.
  bool channels_first() const { return (*this)["data_format"].is("channels_first"); }
  Wire channels_last(Wire x) const { return channels_first() ? move_axis(x, 1, -1) : x; }
  Wire in_own_format(Wire y) const { return channels_first() ? move_axis(y, -1, 1) : y; }
  // Of a class such as Conv2DTranspose.
  int spatial_axes() const;

  Context& context;
  const Layer& layer;
  const Arguments& arguments;

 private:
  mutable std::set<std::string, std::less<>> read_;
};

// In activation.cc. `function` is a name, a serialized function or layer, or null for none.
Wire activate(Context& context, const Setting& function, Wire x);
// The name of such a function. Empty for a layer.
std::string name_of_activation(const Setting& function);

// Adds the layer's bias, if it has one, and applies its activation.
Wire biased_and_activated(const Call& call, Wire x);

// In convolution.cc. The layer's padding, strides and dilations, and what they make of a filter.
Sliding sliding_of(const Call& call, int axes);
Wire convolved(const Call& call, Wire x, Wire filter);
Wire convolved_transposed(const Call& call, Wire x, Wire filter);
// In pooling.cc. A class with "Max" in its name takes the maximum, and any other the mean.
Results lower_pooling(const Call& call);
Results lower_adaptive_pooling(const Call& call);
// In normalization.cc. Either of `gain` and `offset` may be absent.
Wire layer_normalized(const Call& call, Wire gain, Wire offset, double default_epsilon);
Wire rms_normalized(const Call& call, Wire gain, double default_epsilon);
// In attention.cc. Operands are [..., heads, steps, depth], and the query is scaled. Gives the
// attended values and their weights.
Wires attend(Wire query, Wire key, Wire value, Wire mask, bool zeroes_masked, Wire bias = {});
Wire causal_mask(Wire query_steps, Wire key_steps);
// In image.cc. Resizes as the call's settings say.
Wire resized(const Call& call, Wire image, Wire size);

}  // namespace pare::keras
