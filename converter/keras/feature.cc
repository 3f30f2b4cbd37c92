// Preprocessing of numbers and categories.
#include <algorithm>
#include <charconv>
#include <numeric>

#include "converter/building/math.h"
#include "converter/keras/call.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

Wire floats_of(const Call& c, std::string_view name) {
  return cast(c.tensor(c[name]), DataType::kFloat32);
}

// Keras 2 drops the mask here.
Flow with_mask(const Call& c, Wire y) { return {y, c.since(kKeras3) ? c.mask() : Wire()}; }

Results lower_rescaling(const Call& c) {
  return with_mask(c, c.real() * floats_of(c, "scale") + floats_of(c, "offset"));
}

Results lower_normalization(const Call& c) {
  constexpr double kLeastDeviation = 1e-7;
  const Wire x = c.real();
  Ints axes = c["axis"].is_null() ? Ints() : c["axis"].integers();
  for (int32_t& axis : axes) axis = normalize_axis(axis, x.rank());
  std::ranges::sort(axes);
  // A statistic has the last of those axes, or all of them, or those of the input.
  const auto statistic = [&](std::string_view name) {
    const Wire values = c[name].is_null() ? c.weight(name) : floats_of(c, name);
    if (values.rank() == 0 || values.rank() > std::ssize(axes)) return values;
    const int32_t first = axes[axes.size() - values.rank()];
    Shape shape(x.rank() - first, 1);
    for (int i = 1; i <= values.rank(); ++i) shape[axes[axes.size() - i] - first] = values.dim(-i);
    return reshape(values, shape);
  };
  const Wire mean = statistic("mean");
  const Wire deviation = maximum(math::sqrt(statistic("variance")), kLeastDeviation);
  return with_mask(c, c.flag("invert") ? x * deviation + mean : (x - mean) * (1 / deviation));
}

Slots normalization_slots(const Layer& layer) {
  const bool is_adapted = layer.config["mean"].is_null();
  return {
      {"mean", is_adapted, false}, {"variance", is_adapted, false}, {"count", is_adapted, false}};
}

// The classes as the layer's output_mode has them, in floats. A negative one counts for nothing.
Wire encoded(const Call& c, Wire classes, int32_t depth, Wire weights = {}) {
  const std::string mode = c.text("output_mode", "multi_hot");
  require(is_one_of(mode, "one_hot multi_hot binary count tf_idf"),
          "its output_mode '{}' is unknown", mode);
  const bool squeezes =
      c.layer.class_name != "CategoryEncoding" || !c.since(kKeras3) || c.since(kOneHotSqueezes);
  if (mode == "one_hot" && squeezes && classes.rank() > 1 && classes.dim(-1) == 1)
    classes = squeeze(classes, -1);
  const Wire one = c.constant(Array::scalar(1.0F));
  Wire marks = emit(Op::ONE_HOT,
                    {cast(classes, DataType::kInt32), int_scalar(one, depth), one, scalar(one, 0)},
                    Options::make(fb::CreateOneHotOptions, -1));
  if (mode == "one_hot") return marks;
  if (weights) marks = marks * expand_dims(weights, -1);
  return reduce(is_one_of(mode, "count tf_idf") ? Op::SUM : Op::REDUCE_MAX, marks,
                {classes.rank() > 1 ? 1 : 0});
}

Results lower_category_encoding(const Call& c) {
  const Setting& weights = c.argument(1, "count_weights");
  return encoded(c, c.input(), c["num_tokens max_tokens"].integer(),
                 weights.is_null() ? Wire() : cast(c.tensor(weights), DataType::kFloat32));
}

Results lower_discretization(const Call& c) {
  c.ignore("epsilon num_bins");
  require(c["bin_boundaries"].is_list(),
          "its file holds no bin_boundaries. Build it with those, and save it again");
  const Wire boundaries = floats_of(c, "bin_boundaries");
  const Wire bins = reduce(
      Op::SUM, cast(less_equal(boundaries, expand_dims(c.real(), -1)), DataType::kInt32), {-1});
  if (c.text("output_mode", "int") != "int") return encoded(c, bins, boundaries.dim(0) + 1);
  return cast(bins, c.since(kNarrowBins) ? DataType::kInt32 : DataType::kInt64);
}

// A lookup's words, with integers spelled out. Places count the mask's, then those for unknown
// words, and then the words.
struct Vocabulary {
  bool holds_strings;
  std::optional<std::string> mask;
  std::string unknown;
  int32_t first_unknown;
  int32_t first_word;
  std::vector<std::string> words;
  // Whether the list in the file has those places too.
  bool lists_all_places = false;

  static std::string spelled(const Setting& word) {
    return word.is_text() ? word.text() : std::to_string(word.whole());
  }

  explicit Vocabulary(const Call& c)
      : holds_strings(c.layer.class_name == "StringLookup"),
        unknown(c["oov_token"].is_null() ? "" : spelled(c["oov_token"])) {
    if (!c["mask_token"].is_null()) mask = spelled(c["mask_token"]);
    first_unknown = mask && c.text("output_mode", "int") == "int" ? 1 : 0;
    first_word = first_unknown + to_dimension(c.integer("num_oov_indices", 1));
    for (const Setting& word : c["vocabulary"].list()) words.push_back(spelled(word));
    if (const auto stored = c.layer.weights.find("vocabulary"); stored != c.layer.weights.end())
      read(stored->second);
    require(!words.empty(),
            "its vocabulary is not in the file. Save the model as a .keras file, with the words "
            "and not a path to them");
    const auto is_special = [&](int32_t place) {
      return words[place] == (place < first_unknown ? *mask : unknown);
    };
    lists_all_places =
        first_word <= std::ssize(words) && std::ranges::all_of(sequence(first_word), is_special);
    if (lists_all_places) words.erase(words.begin(), words.begin() + first_word);
  }

  void read(const Array& stored) {
    words.clear();
    if (stored.type == DataType::kString) {
      for (const std::string_view word : stored.as<std::string_view>()) words.emplace_back(word);
      return;
    }
    const Array aligned{stored.type, stored.shape,
                        Buffer::copy_of(stored.data.data(), stored.data.size())};
    for (const int64_t word : aligned.to_vector<int64_t>()) words.push_back(std::to_string(word));
  }

  Array as_array(const std::vector<std::string>& texts) const {
    if (holds_strings)
      return Array::of_strings({to_dimension(std::ssize(texts))},
                               std::vector<std::string_view>(texts.begin(), texts.end()));
    std::vector<int64_t> numbers;
    for (const std::string& text : texts) {
      require(std::from_chars(text.data(), text.data() + text.size(), numbers.emplace_back()).ec ==
                  std::errc(),
              "its vocabulary has '{}', which is no integer", text);
    }
    return Array::vector(numbers);
  }
};

// Unknown words get the mean of the others' weights, unless the file has theirs.
Wire idf_weights_of(const Call& c, const Vocabulary& vocabulary, int32_t depth) {
  Wire weights = c.weight("idf_weights");
  if (!weights) {
    weights = floats_of(c, "idf_weights");
    const Wire mean = reduce(Op::MEAN, weights, {0});
    if (!vocabulary.lists_all_places)
      weights = concat({fill(ints(mean, {vocabulary.first_word}), mean), weights}, 0);
  }
  return pad(weights, {0, to_dimension(depth - weights.dim(0))});
}

Results lower_lookup(const Call& c) {
  c.ignore(
      "max_tokens pad_to_max_tokens vocabulary_size vocabulary_dtype idf_weights "
      "has_input_vocabulary oov_method salt");
  require(is_one_of(lowercase(c.text("encoding", "utf-8")), "utf-8 utf8"),
          "its encoding is not UTF-8");
  const Vocabulary vocabulary(c);
  const int32_t unknowns = vocabulary.first_word - vocabulary.first_unknown;
  const bool gives_places = c.text("output_mode", "int") == "int";
  std::vector<std::string> words = vocabulary.words;
  std::vector<int64_t> places(words.size());
  std::iota(places.begin(), places.end(), vocabulary.first_word);
  const int32_t depth = c.flag("pad_to_max_tokens")
                            ? c["max_tokens"].integer()
                            : to_dimension(vocabulary.first_word + std::ssize(words));
  if (vocabulary.mask) {
    words.insert(words.begin(), *vocabulary.mask);
    places.insert(places.begin(), gives_places ? 0 : -1);
  }
  Initializer& tables = c.context.initializer;
  if (c.flag("invert"))
    return tables.look_up(c.input(), Array::vector(places), vocabulary.as_array(words),
                          c.constant(vocabulary.as_array({vocabulary.unknown})));

  require(unknowns <= 1 ||
              (!vocabulary.holds_strings && c.text("oov_method", "floormod") == "floormod"),
          "it hashes unknown words into {} places, and stock LiteRT has no op for that. Use "
          "num_oov_indices=1",
          unknowns);
  constexpr int64_t kNotFound = -2;
  const int64_t fallback = unknowns == 0   ? -1
                           : unknowns == 1 ? vocabulary.first_unknown
                                           : kNotFound;
  Wire found = tables.look_up(c.input(), vocabulary.as_array(words), Array::vector(places),
                              c.constant(Array::scalar(fallback)));
  if (unknowns > 1)
    found = select(equal(found, kNotFound),
                   binary(Op::FLOOR_MOD, cast(c.input(), DataType::kInt64), unknowns) +
                       vocabulary.first_unknown,
                   found);
  if (gives_places) return found;
  const Wire y = encoded(c, found, depth);
  if (c["output_mode"].is("tf_idf")) return y * idf_weights_of(c, vocabulary, depth);
  return c.since(kKeras3) ? cast(y, DataType::kInt64) : y;
}

}  // namespace

std::vector<Kind> feature_layers() {
  return {
      {"Rescaling", lower_rescaling},
      {"Normalization", lower_normalization, Mask::kOwn, normalization_slots},
      {"Discretization", lower_discretization},
      {"CategoryEncoding", lower_category_encoding},
      {"StringLookup IntegerLookup", lower_lookup},
  };
}

}  // namespace pare::keras
