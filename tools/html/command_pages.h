#pragma once

#include "quantizer/quantize.h"
#include "tools/html/model_sections.h"
#include "tools/report/checks.h"
#include "tools/report/pruning.h"
#include "tools/report/source_summary.h"
#include "tools/verify/comparison.h"

// What `--report` writes for each command.
namespace pare {

// A model, and the file that holds it.
struct ModelFile {
  std::string path;
  Model model;
  size_t bytes;

  // For a TensorFlow source, the size is that of the converted model.
  static ModelFile loaded(const std::string& path, const Model& model);
};

// The start of the page of a command that changes a model: its figures, losses and worst samples.
Page changed_page(const std::string& verb, const ModelFile& before, const ModelFile& after,
                  const Check& check);

// Layers' errors are measured on `inputs`.
Page prune_page(const ModelFile& before, const ModelFile& after, const PruneReport& report,
                const std::vector<Array>& inputs);

Page quantize_page(const ModelFile& before, const ModelFile& after, const QuantizeReport& report,
                   const NodePlaces& places);

struct Verdict {
  const Checks& checks;
  const Comparison& comparison;
  Counterpart counterpart;
  // Of each layer against its namesake on the other side, if there is one.
  std::map<std::string, double> layer_errors;
  std::optional<ModelFile> other;
  // The scores are on the samples.
  std::optional<Scores> scores;
  Samples samples;
};
Page verify_page(const ModelFile& file, const BackendChoice& backend, const Verdict& verdict);

Page eval_page(const ModelFile& file, const std::optional<ModelFile>& other, const Samples& samples,
               const Scores& scores, const std::vector<Judgement>& losses);

Page inspect_page(const ModelFile& file, const NodePlaces& places);
// For a source that does not convert.
Page survey_page(const std::string& path, const Survey& survey, const std::string& problem);

// Where the nodes would run: by the rules of the target's delegate, or else measured here, on the
// backend of the target's name. `target` may be null.
NodePlaces places_on(const Model& model, const Target* target);

}  // namespace pare
