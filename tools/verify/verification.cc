#include "tools/verify/verification.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "converter/pipeline/pipeline.h"
#include "graph/targets/stock/check.h"
#include "runtime/base/text.h"
#include "tools/report/model_summary.h"
#include "tools/report/placement.h"
#include "tools/verify/recording.h"
#include "training/data/gate.h"

namespace pare {
namespace {

class Verifier {
 public:
  explicit Verifier(const VerifyRequest& request)
      : request_(request), counterpart_(request.pairing.counterpart()) {}

  Verification run() && {
    const PairingRequest& paths = request_.pairing;
    require(paths.recording.empty() || (paths.other_path.empty() && request_.data.data.empty()),
            "--expect brings its own inputs and outputs. Leave out --against and --data");
    for (Pairing& pairing : load_pairings(paths))
      result_.signatures.push_back({std::move(pairing)});
    open_samples();
    with_context(paths.model_path, [&] {
      require_something_to_check();
      if (result_.signatures.size() > 1) require_limits_match();
      const bool sides_differ = check_placement();
      check_limits();
      check_stock();
      for (Compared& signature : result_.signatures) {
        if (sides_differ) compare(signature);
      }
    });
    return std::move(result_);
  }

 private:
  const Side& main_side() const { return result_.signatures[0].pairing.side; }
  bool has_labels() const { return result_.samples && result_.samples->has_labels(); }
  bool has_other_model() const {
    return counterpart_ == Counterpart::kSource || counterpart_ == Counterpart::kOtherModel;
  }

  void open_samples() {
    if (!request_.data.data.empty())
      result_.samples = Samples::open(request_.data, main_side().model);
    if (result_.samples && request_.sample_count)
      result_.samples = result_.samples->spread(*request_.sample_count, request_.seed);
  }

  void require_something_to_check() const {
    require(!request_.min_top1 || has_labels(),
            "--min-top1 needs labelled samples. Add --data, and --labels unless its subfolders are "
            "classes");
    const bool compares_top1 =
        has_other_model() && (request_.drops.is_given() || !request_.tolerance.bounds_error());
    require(request_.data.labels.empty() || request_.min_top1 || compares_top1,
            "no check would use the labels. Add --min-top1, or --against with --max-drop");
    if (counterpart_ != Counterpart::kOtherBackend || request_.names_backend) return;
    require(!request_.has_limit_on_outputs(),
            "the limits on its outputs need something to compare with. Add --against with its "
            "source or another model, --expect or --backend");
    require(request_.has_limit_on_file(),
            "there is nothing to compare or check. Add --against with its source or another model, "
            "--expect, --backend, or a limit such as --min-top1 or --max-bytes");
  }

  void require_limits_match() const {
    for (const DropLimits::ForOutputs& limit : request_.drops.outputs) {
      const auto matches = [&](const Compared& signature) {
        return DropLimits{.outputs = {limit}}.only_for(signature.pairing.side.model).is_given();
      };
      require(std::ranges::any_of(result_.signatures, matches),
              "--max-drop {}= matches no output of any signature. `pare inspect` lists them",
              limit.pattern);
    }
  }

  // Over all signatures.
  Placement placement_on(const BackendChoice& backend, bool of_other) const {
    Placement all;
    for (const Compared& signature : result_.signatures) {
      const Pairing& pairing = signature.pairing;
      Interpreter interpreter =
          make_interpreter(of_other ? pairing.other->model : pairing.side.model, backend);
      all.merge(Placement::of(interpreter, backend.name));
    }
    const bool is_chosen = backend.name != "auto" && backend.name != "reference";
    require(
        !is_chosen || all.counts.contains(backend.name),
        "the {} backend runs none of its nodes, so nothing would be checked there. Choose another "
        "backend, or make a model for this one. It refuses:\n  {}",
        backend.name, join(all.fallbacks, "\n  ", 3));
    return all;
  }

  // False if both sides would run the same file in the same way.
  bool check_placement() {
    const Placement placement = placement_on(main_side().backend, false);
    const bool delegated = placement.report(request_.strict);
    placement.add_to(result_.figures);
    if (request_.strict) result_.checks.add("delegation", delegated, placement.summary());
    const std::optional<Side>& other = result_.signatures[0].pairing.other;
    if (!other) return true;
    const Placement theirs = placement_on(other->backend, true);
    const PairingRequest& paths = request_.pairing;
    std::error_code ignored;
    const bool is_same_model =
        counterpart_ == Counterpart::kOtherBackend ||
        (counterpart_ == Counterpart::kOtherModel &&
         std::filesystem::equivalent(paths.model_path, paths.other_path, ignored));
    if (!is_same_model || placement.counts != theirs.counts) return true;
    require(request_.has_limit_on_file() && !request_.has_limit_on_outputs(),
            "comparing a model with itself on one backend proves nothing. Add --against or "
            "--expect, or choose another --backend");
    return false;
  }

  void check_limits() {
    Checks& checks = result_.checks;
    const std::string& path = request_.pairing.model_path;
    if (const std::optional<double> most = request_.max_bytes) {
      const size_t bytes = tflite_bytes(path, main_side().model);
      checks.add("size", static_cast<double>(bytes) <= *most,
                 fmt::format("{} bytes, at most {:.0f} allowed", bytes, *most));
    }
    if (const std::optional<double> least = request_.min_sparsity) {
      const double sparsity = ModelSummary::of(whole_model(path)).sparsity();
      result_.figures["sparsity"] = sparsity;
      checks.add("sparsity", sparsity >= *least,
                 fmt::format("{:.4f}, at least {} needed", sparsity, *least));
    }
    if (request_.min_top1) check_top1(*request_.min_top1);
  }

  // Said only if it fails, since a pass proves nothing by itself.
  void check_stock() {
    const std::string& path = request_.pairing.model_path;
    const std::vector<std::string> faults = stock_faults(whole_model(path), Judged::kAllNodes);
    if (!faults.empty()) result_.checks.add("stock", false, join(faults, "; ", 5));
  }

  // With all of its signatures.
  Model whole_model(const std::string& path) const {
    return is_tflite_file(path) ? load_model(path) : main_side().model;
  }

  void check_top1(double least) {
    const size_t count = result_.samples->size();
    const double top1 =
        evaluate(main_side().model, *result_.samples, main_side().backend).top1.value_or(0);
    SampleMean wrong;
    for (size_t i = 0; i < count; ++i)
      wrong.add(std::cmp_less(i, std::lround(top1 * static_cast<double>(count))) ? 0 : 1);
    const std::optional<std::string> lack =
        top1 >= least ? lack_of_proof(wrong.as_share(), least) : std::nullopt;
    const std::string measured = fmt::format("{:.4f} on {}", top1, count_of(count, "sample"));
    result_.figures["top1"] = top1;
    result_.checks.add("top1", top1 >= least && !lack,
                       lack ? fmt::format("{}, and {}", measured, *lack)
                            : fmt::format("{} (no less than {:.4f}), at least {} needed", measured,
                                          1 - wrong.as_share().at_most / 100, least));
  }

  // A few show a wrong conversion. A limit on answers takes enough to prove it.
  size_t seeded_count() const {
    constexpr size_t kUsualCount = 8;
    if (request_.sample_count) return *request_.sample_count;
    double tightest = request_.drops.is_given() ? request_.drops.tightest() : DropLimits::kAnyLoss;
    if (request_.tolerance.min_agreement)
      tightest = std::min(tightest, 100 * (1 - *request_.tolerance.min_agreement));
    return std::max(kUsualCount, samples_to_rule_out(Judgement::proof_needed(tightest) / 2));
  }

  Cases cases_for(const Model& model, bool is_main) const {
    if (counterpart_ == Counterpart::kRecording)
      return recorded_cases(request_.pairing.recording, model.main());
    if (is_main && result_.samples) return Cases::from_samples(*result_.samples);
    const InputSeeder seeder(model,
                             seeded_range(request_.data.preprocessing.completed_from(model)));
    return Cases::seeded(model, seeder, seeded_count(), request_.seed);
  }

  void compare(Compared& signature) {
    const auto& [key, side, other] = signature.pairing;
    const bool is_main = &signature == result_.signatures.data();
    Criteria criteria{.usual = default_tolerance(side, other, counterpart_),
                      .given = request_.tolerance,
                      .drops = result_.signatures.size() > 1 ? request_.drops.only_for(side.model)
                                                             : request_.drops,
                      .gates_top1 = is_main && request_.min_top1};
    // Whatever --min-top1 says, the other model need not be right on the labels.
    if (is_main && has_labels() && has_other_model() && !request_.min_top1) {
      criteria.judges_by_labels =
          can_judge_by_labels(other->model, *result_.samples, request_.drops, side.backend.threads);
    }
    if (is_main && result_.samples && has_other_model())
      require_metric_tells(other->model, *result_.samples, request_.drops, side.backend.threads);
    signature.cases = cases_for(side.model, is_main);
    signature.comparison = Comparison::run(side, other, signature.cases, criteria);
    const std::vector<std::string>& problems = signature.comparison.problems;
    result_.checks.add(key.empty() ? "outputs" : "outputs of " + key, problems.empty(),
                       problems.empty() ? "within tolerance on " + signature.cases.description
                                        : join(problems, "; "));
  }

  const VerifyRequest& request_;
  Counterpart counterpart_;
  Verification result_;
};

}  // namespace

Verification Verification::run(const VerifyRequest& request) { return Verifier(request).run(); }

const Compared& Verification::most_telling() const {
  const auto failed = std::ranges::find_if(
      signatures, [](const Compared& one) { return !one.comparison.problems.empty(); });
  return failed == signatures.end() ? signatures.front() : *failed;
}

}  // namespace pare
