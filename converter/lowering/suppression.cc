#include "converter/lowering/suppression.h"

#include <algorithm>
#include <limits>

namespace pare {
namespace {

enum Input : size_t { kBoxes, kScores, kMostPerClass, kMostInAll, kOverlap, kLeastScore };

struct Suppression {
  int32_t classes;
  int32_t per_class;
  // Of an image's results, which are padded with zeros.
  int32_t rows;
  bool clips;
  Wire overlap;
  Wire least_score;

  static Suppression of(const Call& c) {
    const Wire boxes = c[kBoxes];
    const Wire scores = c[kScores];
    require(boxes.rank() == 4 && scores.rank() == 3 && scores.dim(2) > 0 &&
                (boxes.dim(2) == 1 || boxes.dim(2) == scores.dim(2)),
            "it needs a known number of classes, and one box for all of them or one for each");
    const int32_t classes = scores.dim(2);
    const int32_t per_class = c.integer(kMostPerClass);
    int64_t rows = c.integer(kMostInAll);
    require(per_class > 0 && rows > 0, "its numbers of boxes must be positive");
    if (c.attr.flag("pad_per_class")) rows = std::min(rows, int64_t{per_class} * classes);
    const int32_t given = scores.dim(1) > 0 ? scores.dim(1) : INT32_MAX;
    return {classes,
            std::min({per_class, given, to_dimension(rows)}),
            to_dimension(rows),
            c.attr.flag("clip_boxes", true),
            stock_overlap_threshold(c[kOverlap]),
            c[kLeastScore]};
  }

  // For each class, the numbers of the boxes that it keeps, and whether each place holds one. Both
  // are [classes, per_class].
  std::pair<Wire, Wire> keep_by_class(Frame& frame, Wire boxes, Wire scores) const {
    const Wires boxes_by_class = unpack(boxes, 1);
    const Wire most = int_scalar(boxes, per_class);
    Wires kept;
    Wires counts;
    for (const Wire class_scores : unpack(scores, 0)) {
      const Wires results =
          emit_many(Op::NON_MAX_SUPPRESSION_V4,
                    {boxes_by_class[kept.size() % boxes_by_class.size()], class_scores, most,
                     frame.import(overlap), frame.import(least_score)},
                    2);
      kept.push_back(results[0]);
      counts.push_back(results[1]);
    }
    return {pack(kept, 0), less(iota(most), expand_dims(pack(counts, 0), 1))};
  }

  // The op's four results for one image.
  Wires on_image(Frame& frame, Wire boxes, Wire scores) const {
    const Wire by_class = transpose(scores, {1, 0});
    const auto [kept, is_kept] = keep_by_class(frame, boxes, by_class);
    const Wire candidates =
        select(is_kept, gather(by_class, kept, 1, 1), -std::numeric_limits<float>::max());
    const auto count = to_dimension(std::min<int64_t>(rows, int64_t{classes} * per_class));
    const Wires best =
        emit_many(Op::TOPK_V2, {reshape(candidates, {-1}), int_scalar(boxes, count)}, 2);
    const Wire is_valid = gather(reshape(is_kept, {-1}), best[1]);
    const Wire labels = binary(Op::FLOOR_DIV, best[1], per_class);
    Wire places = gather(reshape(kept, {-1}), best[1]);
    if (boxes.dim(1) > 1) places = places * classes + labels;
    Wire corners = gather(reshape(boxes, {-1, 4}), places);
    if (clips) corners = minimum(maximum(corners, 0), 1);
    const int32_t spare = rows - count;
    return {pad(select(expand_dims(is_valid, 1), corners, 0), {0, spare, 0, 0}),
            pad(select(is_valid, best[0], 0), {0, spare}),
            pad(select(is_valid, cast(labels, DataType::kFloat32), 0), {0, spare}),
            reduce(Op::SUM, cast(is_valid, DataType::kInt32), {0})};
  }
};

}  // namespace

// TFLite removes a box at the threshold too. With a threshold over 1, stock would pick a box twice.
Wire stock_overlap_threshold(Wire threshold) {
  return minimum(threshold * (1 + 0x1p-23) + 1e-30, 1);
}

// Stock suppresses among the boxes of one class in one image, so this is a loop over the images.
// Its state is the number of the next one, then a list for each result.
Lowered lower_combined_suppression(const Call& c) {
  const Suppression suppression = Suppression::of(c);
  const Wire images = size_along(c[kScores], 0);
  const auto list_of = [&](DataType type, Shape shape) {
    return symbol_of({.type = type, .element_shape = std::move(shape), .size = images});
  };
  const int32_t rows = suppression.rows;
  const Symbols start = {{int_scalar(images, 0)},
                         list_of(DataType::kFloat32, {rows, 4}),
                         list_of(DataType::kFloat32, {rows}),
                         list_of(DataType::kFloat32, {rows}),
                         list_of(DataType::kInt32, {})};
  const auto goes_on = [&](Frame& frame, const Symbols& state) -> Symbols {
    return {{less(state[0].tensor(), frame.import(images))}};
  };
  const auto next = [&](Frame& frame, const Symbols& state) {
    const Wire image = state[0].tensor();
    const auto own = [&](Wire batch) {
      batch = frame.import(batch);
      return batch.dim(0) == 1 ? squeeze(batch, 0) : gather(batch, image);
    };
    Symbols after = {{image + 1}};
    for (const Wire result : suppression.on_image(frame, own(c[kBoxes]), own(c[kScores])))
      after.push_back(symbol_of(state[after.size()].as_list().written(image, result)));
    return after;
  };
  const Symbols end = lower_loop(c.frame, start, goes_on, next);
  Wires results;
  for (const Symbol& list : std::span(end).subspan(1)) results.push_back(list.as_list().stacked());
  return results;
}

}  // namespace pare
