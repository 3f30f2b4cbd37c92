// Non-maximum suppression, alone and as the last stage of an SSD detector.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/ops/custom_options.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

// Two opposite corners: y, x, y, x.
using Box = std::array<float, 4>;

float overlap(const Box& a, const Box& b) {
  float area_a = 1;
  float area_b = 1;
  float shared = 1;
  for (size_t axis = 0; axis < 2; ++axis) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    area_a *= a_high - a_low;
    area_b *= b_high - b_low;
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  }
  return area_a > 0 && area_b > 0 ? shared / (area_a + area_b - shared) : 0;
}

struct Candidate {
  float score;
  int32_t box;
  int32_t label = 0;
  // How many of the selected boxes have already lowered the score.
  size_t compared = 0;

  // Ties go to the earlier class, then to the earlier box.
  bool operator<(const Candidate& other) const {
    return std::tie(score, other.label, other.box) < std::tie(other.score, label, box);
  }
};

struct Suppression {
  size_t most;
  float overlap_threshold;
  float score_threshold;
  // If positive, overlap lowers a score along a Gaussian, as well as removing a box outright.
  float sigma = 0;

  // Moves the surviving candidates to `selected`, best first.
  void select(const Box* boxes, std::vector<Candidate>& candidates,
              std::vector<Candidate>& selected) const {
    selected.clear();
    std::make_heap(candidates.begin(), candidates.end());
    while (!candidates.empty() && selected.size() < most) {
      std::pop_heap(candidates.begin(), candidates.end());
      Candidate next = candidates.back();
      candidates.pop_back();
      const float original = next.score;
      bool removed = false;
      for (; next.compared < selected.size() && !removed; ++next.compared) {
        const float share = overlap(boxes[next.box], boxes[selected[next.compared].box]);
        removed = share > overlap_threshold;
        if (sigma > 0) next.score *= std::exp(-0.5F * share * share / sigma);
      }
      if (!removed && next.score == original) {
        selected.push_back(next);
      } else if (!removed && next.score > score_threshold) {
        candidates.push_back(next);
        std::push_heap(candidates.begin(), candidates.end());
      }
    }
  }
};

bool is_soft(const OpContext& context) { return context.node->op == Op::NON_MAX_SUPPRESSION_V5; }

void infer_suppression(const OpContext& context) {
  const Shape most = context.shape_operand(2);
  require_rank(context.in(1), 1, "the scores");
  require(most.size() == 1 && are_compatible(context.in(0).shape, {context.in(1).dim(0), 4}),
          "it needs four coordinates and a score for each box");
  for (size_t i = 0; i < (is_soft(context) ? 6 : 5); ++i) {
    if (i != 2) require_type(context.in(i), DataType::kFloat32, "each box, score and threshold");
    require(i < 2 || context.in(i).size() == 1, "its thresholds must be scalars");
  }
  context.set_output(DataType::kInt32, most, 0);
  if (is_soft(context)) context.set_output(DataType::kFloat32, most, 1);
  context.set_output(DataType::kInt32, {}, is_soft(context) ? 2 : 1);
}

std::vector<Candidate> with_room(size_t size) { return std::vector<Candidate>(size); }

Kernel prepare_suppression(const OpContext& context) {
  const int32_t count = context.in(1).dim(0);
  return [&context, count, candidates = with_room(count), selected = with_room(count)]() mutable {
    const auto scalar = [&](size_t index) { return *context.in(index).as<float>(); };
    // Unlike post-processing, these ops remove a box at the threshold too.
    const Suppression rule{static_cast<size_t>(context.out().size()),
                           std::nextafter(scalar(3), -INFINITY), scalar(4),
                           is_soft(context) ? scalar(5) : 0};
    candidates.clear();
    for (int32_t box = 0; box < count; ++box) {
      const float score = context.in(1).as<float>()[box];
      if (score > rule.score_threshold) candidates.push_back({score, box});
    }
    rule.select(context.in(0).as<Box>(), candidates, selected);
    for (size_t i = 0; i < rule.most; ++i) {
      const Candidate result = i < selected.size() ? selected[i] : Candidate{0, 0};
      context.out(0).as<int32_t>()[i] = result.box;
      if (is_soft(context)) context.out(1).as<float>()[i] = result.score;
    }
    *context.outputs.back()->as<int32_t>() = static_cast<int32_t>(selected.size());
  };
}

// Decodes boxes against their anchors, and suppresses within each class ("regular") or across all.
class PostProcess {
 public:
  explicit PostProcess(const OpContext& context) : context_(context) {
    const CustomOptions options(*context.node);
    classes_ = options.integer("num_classes");
    most_ = options.integer("max_detections");
    labels_per_box_ = options.integer("max_classes_per_detection");
    per_class_ = options.integer("detections_per_class", 100);
    regular_ = options.integer("use_regular_nms", 0) != 0;
    overlap_threshold_ = options.real("nms_iou_threshold");
    score_threshold_ = options.real("nms_score_threshold");
    scales_ = {options.real("y_scale"), options.real("x_scale"), options.real("h_scale"),
               options.real("w_scale")};
    require(std::min({classes_, most_, labels_per_box_, per_class_}) > 0,
            "its counts must be positive");
  }

  void infer() const {
    const Value& encodings = context_.in(0);
    const Value& scores = context_.in(1);
    require_rank(encodings, 3, "the box encodings");
    require_rank(scores, 3, "the scores");
    const int32_t boxes = encodings.dim(1);
    const int32_t columns = scores.dim(2);
    require(boxes != 0 && are_compatible(encodings.shape, {1, boxes, kDynamic}) &&
                encodings.dim(2) >= 4 && are_compatible(scores.shape, {1, boxes, columns}) &&
                (columns == classes_ || columns - 1 == classes_) &&
                are_compatible(context_.in(2).shape, {boxes, 4}),
            "it needs a batch of 1, and an encoding, {} scores and an anchor for each box",
            classes_);
    const int32_t results = to_dimension(int64_t{most_} * labels_per_box_);
    context_.set_output(DataType::kFloat32, {1, results, 4}, 0);
    context_.set_output(DataType::kFloat32, {1, results}, 1);
    context_.set_output(DataType::kFloat32, {1, results}, 2);
    context_.set_output(DataType::kFloat32, {1}, 3);
  }

  void reserve() {
    boxes_.resize(context_.in(0).dim(1));
    for (size_t i = 0; i < reals_.size(); ++i) {
      const Value& operand = context_.in(i);
      if (operand.type == DataType::kFloat32) continue;
      require(operand.is_quantized() && operand.scale() > 0,
              "its operands must be float32 or quantized");
      reals_[i].resize(operand.size());
    }
    candidates_.resize(std::max<size_t>(boxes_.size(), classes_));
    selected_.resize(boxes_.size());
    results_.resize(std::min<size_t>(most_, boxes_.size() * classes_) + boxes_.size());
  }

  void operator()() {
    for (const Value* output : context_.outputs)
      std::fill_n(output->as<float>(), output->size(), 0.0F);
    decode_boxes();
    scores_ = real_operand(1);
    *context_.out(3).as<float>() =
        static_cast<float>(regular_ ? suppress_by_class() : suppress_across_classes());
  }

 private:
  const float* real_operand(size_t index) {
    const Value& x = context_.in(index);
    if (x.type == DataType::kFloat32) return x.as<float>();
    dequantize_values(x.data, x.shape, *x.quantization, x.type, reals_[index].data());
    return reals_[index].data();
  }

  void decode_boxes() {
    const float* encoding = real_operand(0);
    const float* anchor = real_operand(2);
    for (Box& box : boxes_) {
      for (size_t axis = 0; axis < 2; ++axis) {
        const double side = anchor[axis + 2];
        const auto centre =
            static_cast<float>(encoding[axis] / scales_[axis] * side + anchor[axis]);
        const auto half =
            static_cast<float>(0.5 * std::exp(encoding[axis + 2] / scales_[axis + 2]) * side);
        box[axis] = centre - half;
        box[axis + 2] = centre + half;
      }
      encoding += context_.in(0).dim(2);
      anchor += 4;
    }
  }

  // Without the background's, if there is one.
  std::span<const float> scores_of(int32_t box) const {
    return {scores_ + (box + int64_t{1}) * context_.in(1).shape[2] - classes_,
            static_cast<size_t>(classes_)};
  }

  template <typename Score>
  void select(int32_t most, int32_t label, const Score& score_of) {
    candidates_.clear();
    for (int32_t box = 0; box < std::ssize(boxes_); ++box) {
      const float score = score_of(scores_of(box));
      if (score >= score_threshold_) candidates_.push_back({score, box, label});
    }
    Suppression{static_cast<size_t>(most), overlap_threshold_, score_threshold_}.select(
        boxes_.data(), candidates_, selected_);
  }

  void write(size_t position, const Candidate& result) const {
    context_.out(0).as<Box>()[position] = boxes_[result.box];
    context_.out(1).as<float>()[position] = static_cast<float>(result.label);
    context_.out(2).as<float>()[position] = result.score;
  }

  static void keep_best(std::vector<Candidate>& list, size_t most) {
    std::sort(list.rbegin(), list.rend());
    list.resize(std::min(list.size(), most));
  }

  size_t suppress_by_class() {
    results_.clear();
    for (int32_t label = 0; label < classes_; ++label) {
      select(per_class_, label, [&](std::span<const float> scores) { return scores[label]; });
      results_.insert(results_.end(), selected_.begin(), selected_.end());
      keep_best(results_, most_);
    }
    for (size_t i = 0; i < results_.size(); ++i) write(i, results_[i]);
    return results_.size();
  }

  size_t suppress_across_classes() {
    select(most_, 0, [](std::span<const float> scores) { return std::ranges::max(scores); });
    for (size_t i = 0; i < selected_.size(); ++i) {
      const int32_t box = selected_[i].box;
      candidates_.clear();
      for (int32_t label = 0; label < classes_; ++label) {
        if (!std::isnan(scores_of(box)[label]))
          candidates_.push_back({scores_of(box)[label], box, label});
      }
      keep_best(candidates_, labels_per_box_);
      for (size_t j = 0; j < candidates_.size(); ++j)
        write(i * labels_per_box_ + j, candidates_[j]);
    }
    return selected_.size();
  }

  const OpContext& context_;
  int32_t classes_;
  int32_t most_;
  int32_t labels_per_box_;
  int32_t per_class_;
  bool regular_;
  float overlap_threshold_;
  float score_threshold_;
  std::array<double, 4> scales_{};
  std::array<std::vector<float>, 3> reals_;
  const float* scores_ = nullptr;
  std::vector<Box> boxes_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> selected_;
  std::vector<Candidate> results_;
};

void infer_post_process(const OpContext& context) { PostProcess(context).infer(); }

Kernel prepare_post_process(const OpContext& context) {
  PostProcess kernel(context);
  kernel.reserve();
  return kernel;
}

}  // namespace

std::vector<OpDef> detection_ops() {
  return {
      {Op::NON_MAX_SUPPRESSION_V4, infer_suppression, prepare_suppression, operands(2)},
      {Op::NON_MAX_SUPPRESSION_V5, infer_suppression, prepare_suppression, operands(2)},
      {Op::CUSTOM, infer_post_process, prepare_post_process, 0, kDetectionPostProcess},
  };
}

}  // namespace pare
