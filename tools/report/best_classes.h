#pragma once

#include <optional>

#include "runtime/model/model.h"
#include "tools/report/output.h"

namespace pare {

// What a classifier or a detector makes of one sample, by name where the model's file has names.
class BestClasses {
 public:
  // `outputs` are as the model stores them. Fails if none of them has classes. With
  // `is_one_sample`, several rows of scores are frames or copies of it, and their mean counts.
  BestClasses(const Model& model, const std::vector<Array>& outputs, size_t most,
              bool is_one_sample);

  Json to_json() const;
  void print() const;

 private:
  struct Entry {
    size_t output;
    int64_t index;
    // Absent where the model gives only its choice.
    std::optional<float> score;
    // A detector's: top, left, bottom and right, as shares of the input.
    std::vector<float> box;
    std::string name;
  };

  void add_scores(size_t output, const Array& scores);
  void add_detections(const Subgraph& graph, const std::vector<Array>& reals);

  size_t most_;
  std::vector<Entry> entries_;
};

}  // namespace pare
