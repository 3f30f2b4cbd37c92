#include "tools/search/trials.h"

#include <algorithm>

#include "graph/signatures.h"
#include "graph/tflite/writer.h"
#include "runtime/base/log.h"
#include "runtime/base/stopwatch.h"

namespace pare {
namespace {

// The fastest of a few runs, since other programs can only slow one down.
double milliseconds_of(const Model& model, const std::vector<Array>& inputs) {
  constexpr int kMostRuns = 20;
  constexpr double kEnoughMilliseconds = 300;
  Interpreter interpreter = make_interpreter(model, {}, shapes_of(inputs));
  run_fitted(interpreter, inputs);
  const Stopwatch all;
  double fastest = INFINITY;
  for (int run = 0; run < kMostRuns && all.milliseconds() < kEnoughMilliseconds; ++run) {
    const Stopwatch watch;
    interpreter.run();
    fastest = std::min(fastest, watch.milliseconds());
  }
  return fastest;
}

CompressionTrial trial_from(const Json& json, const Settings& settings) {
  if (!json["refusal"].is_null()) return {settings, json["refusal"]};
  return {
      settings,         "", json["bytes"], json["ms"], json["points_lost"], json["within_budget"],
      json["promising"]};
}

}  // namespace

Json CompressionTrial::to_json() const {
  const auto measured = [&](auto value) { return refusal.empty() ? Json(value) : Json(); };
  return {{"settings", settings.to_json()},
          {"refusal", refusal.empty() ? Json() : Json(refusal)},
          {"bytes", measured(bytes)},
          {"ms", measured(milliseconds)},
          {"points_lost", measured(points_lost)},
          {"within_budget", is_within},
          {"promising", is_promising}};
}

Trials::Trials(Compressor& compressor, const Gate& gate, const ResumeFile& file)
    : compressor_(compressor), gate_(gate), file_(file) {
  const std::optional<Buffer> body = file.read();
  if (!body) return;
  saved_ = Json::from_cbor(body->text());
  log_info("resuming after {} from {}", count_of(saved_.size(), "trial"), file.path());
}

CompressionTrial Trials::measure(const Settings& settings) {
  Model model;
  try {
    model = compressor_.make(settings);
  } catch (const Error& error) {
    return {settings, error.what()};
  }
  const Model joined = join_signatures(model);
  const Scores scores = gate_.try_out(joined);
  const CompressionTrial trial{settings,
                               "",
                               write_tflite(model).size(),
                               milliseconds_of(joined, gate_.fitting()->inputs(0)),
                               scores.points_lost(),
                               gate_.is_within(scores),
                               gate_.is_promising(scores)};
  log_info("{}: {}, {:.2f} points lost", settings.describe(), format_bytes(trial.bytes),
           trial.points_lost);
  if (trial.is_within) models_.emplace_back(settings, std::move(model));
  return trial;
}

const CompressionTrial& Trials::of(const Settings& settings) {
  const auto known = std::ranges::find(trials_, settings, &CompressionTrial::settings);
  if (known != trials_.end()) return *known;
  for (const Json& saved : saved_) {
    if (saved["settings"] == settings.to_json())
      return trials_.emplace_back(trial_from(saved, settings));
  }
  saved_.push_back(trials_.emplace_back(measure(settings)).to_json());
  file_.write(Buffer::adopt(Json::to_cbor(saved_)).text());
  return trials_.back();
}

Model Trials::model_of(const CompressionTrial& trial) {
  for (const auto& [settings, model] : models_) {
    if (settings == trial.settings) return model;
  }
  return compressor_.make(trial.settings);
}

}  // namespace pare
