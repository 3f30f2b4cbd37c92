#include "training/informative_samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "training/data/feed.h"

namespace pare {
namespace {

// Reading stops once this many samples differ and they are at least half of those read.
constexpr size_t kPlenty = 64;
constexpr size_t kMostRead = 1024;
// The values that stand for one input.
constexpr int64_t kSketchValues = 2048;
// Fewer values than this are close by chance too often, so only equal ones are alike.
constexpr int64_t kFewestValues = 8;
// Unrelated photos seldom correlate this well. A frame does with a noisy or brighter copy.
constexpr double kAlikeCorrelation = 0.9;
// Rows of a table have no pattern to correlate, as each column has its own scale. They are alike
// below this mean Canberra distance, at which values differ by about a fifth.
constexpr double kAlikeDistance = 0.1;

// Some rows of an input, where a row holds the last axis.
class Sketch {
 public:
  explicit Sketch(const Array& input) : shape_(input.shape) {
    const std::vector<float> all = with_numbers_for_strings(input).to_vector<float>();
    const int64_t width = shape_.empty() ? 1 : std::max(shape_.back(), 1);
    const int64_t rows = input.size() / width;
    if (rows >= kFewestValues && input.type != DataType::kString) {
      measure_ = Measure::kCorrelation;
      take_centred_rows(all, rows, width);
      return;
    }
    if (is_float(input.type) && input.size() >= kFewestValues) measure_ = Measure::kCanberra;
    const size_t step = measure_ == Measure::kCanberra ? all.size() / kSketchValues + 1 : 1;
    for (size_t i = 0; i < all.size(); i += step) values_.push_back(all[i]);
  }

  bool is_like(const Sketch& other) const {
    if (shape_ != other.shape_) return false;
    if (values_ == other.values_) return true;
    if (measure_ == Measure::kCorrelation) return correlation(other) > kAlikeCorrelation;
    return measure_ == Measure::kCanberra && canberra_distance(other) < kAlikeDistance;
  }

 private:
  enum class Measure { kEquality, kCorrelation, kCanberra };

  void take_centred_rows(const std::vector<float>& all, int64_t rows, int64_t width) {
    const int64_t count = std::min(rows, std::max(kSketchValues / width, kFewestValues));
    for (int64_t column = 0; column < width; ++column) {
      for (int64_t i = 0; i < count; ++i) values_.push_back(all[rows * i / count * width + column]);
      const std::span taken = std::span(values_).last(count);
      const double mean = std::reduce(taken.begin(), taken.end()) / static_cast<double>(count);
      for (double& value : taken) value -= mean;
    }
  }

  double dot(const Sketch& other) const {
    return std::inner_product(values_.begin(), values_.end(), other.values_.begin(), 0.0);
  }
  // NaN for a flat input.
  double correlation(const Sketch& other) const {
    return dot(other) / std::sqrt(dot(*this) * other.dot(other));
  }

  // Over the places where either is not zero.
  double canberra_distance(const Sketch& other) const {
    double sum = 0;
    double count = 0;
    for (size_t i = 0; i < values_.size(); ++i) {
      const double size = std::abs(values_[i]) + std::abs(other.values_[i]);
      if (size == 0) continue;
      sum += std::abs(values_[i] - other.values_[i]) / size;
      ++count;
    }
    return sum / count;
  }

  Shape shape_;
  Measure measure_ = Measure::kEquality;
  std::vector<double> values_;
};

}  // namespace

std::vector<size_t> informative_samples(const Samples& samples) {
  std::vector<size_t> indices;
  std::vector<std::vector<Sketch>> known;
  for (size_t index = 0; index < std::min(samples.size(), kMostRead); ++index) {
    const std::vector<Array> inputs = samples.inputs(index);
    std::vector<Sketch> sketches(inputs.begin(), inputs.end());
    const bool is_repeat = std::ranges::any_of(known, [&](const std::vector<Sketch>& other) {
      return std::ranges::equal(sketches, other, &Sketch::is_like);
    });
    if (is_repeat) continue;
    known.push_back(std::move(sketches));
    indices.push_back(index);
    if (indices.size() >= kPlenty && 2 * indices.size() > index) {
      indices.resize(samples.size());
      std::iota(indices.begin(), indices.end(), 0);
      break;
    }
  }
  return indices;
}

}  // namespace pare
