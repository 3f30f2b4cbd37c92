#pragma once

#include <functional>
#include <map>
#include <optional>

#include "runtime/interpreter/interpreter.h"
#include "training/data/class_folders.h"
#include "training/data/samples.h"

namespace pare {

// Turns labels into the indices of a model's outputs. Where they can be read in several ways, as
// with a background class, it runs the model on some samples and sees which reading it agrees with.
class LabelMatcher {
 public:
  using Inputs = std::function<std::vector<Array>(size_t sample)>;

  LabelMatcher(const Model& model, const DataOptions& options, Inputs inputs);

  // Fails if the model is no classifier, or the labels do not fit its classes.
  std::vector<int32_t> match_file(const Labels& labels);

  struct FolderLabels {
    // Those that lie in the folder of a class, and their classes.
    std::vector<size_t> files;
    std::vector<int32_t> labels;
  };
  // Folders also just sort photos, by year or camera. Gives nothing, and says why, unless they are
  // the model's classes.
  std::optional<FolderLabels> match_folders(const std::vector<std::string>& files);

 private:
  // A class for each of `samples_`.
  using Reading = std::vector<int32_t>;

  std::optional<Reading> by_stored_names(const Labels& labels) const;
  bool fits(const Labels& labels, int offset) const;
  std::optional<int> find_offset(const Labels& labels);
  std::optional<int> offset_for_background(const Labels& labels);
  void refuse_shifted(const Labels& labels);
  std::vector<Reading> readings_of(const ClassFolders& folders);
  std::optional<Reading> choose_reading(const ClassFolders& folders);
  Reading choose_order_of_names(const Labels& labels, int offset);
  bool is_permuted(const Reading& reading);
  bool is_unrelated(const Reading& reading);

  // On how many of the samples tried only `first` is what the model says, and only `second`.
  struct Contest {
    int wins = 0;
    int losses = 0;
    int tried = 0;

    bool is_won() const;
    bool is_lost() const { return Contest{losses, wins}.is_won(); }
  };
  Contest compare(const Reading& first, const Reading& second);
  int32_t answer(size_t place);

  const Model& model_;
  const DataOptions& options_;
  Inputs inputs_;
  // Absent unless the first output holds scores.
  std::optional<int> classes_;
  // The samples that the labels in question belong to.
  std::vector<size_t> samples_;
  std::optional<Interpreter> interpreter_;
  std::map<size_t, int32_t> answers_;
};

}  // namespace pare
