#include "training/data/drop_limits.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace pare {
namespace {

std::vector<std::string> names_of_output(const Model& model, size_t place) {
  const TensorId id = model.main().outputs[place];
  std::vector<std::string> names = {model.main().tensors[id].name, std::to_string(place)};
  for (const Signature& signature : model.signatures) {
    for (const NamedTensor& output : signature.outputs) {
      if (signature.subgraph != 0 || output.tensor != id) continue;
      names.push_back(signature.key + "/" + output.name);
      names.push_back(output.name);
    }
  }
  return names;
}

bool matches_any(const std::vector<std::string>& names, const std::string& pattern) {
  const bool has_wildcard = pattern.find_first_of("*?") != std::string::npos;
  return std::ranges::any_of(names, [&](const std::string& name) {
    return has_wildcard ? matches_pattern(name, pattern) : name == pattern;
  });
}

}  // namespace

DropLimits DropLimits::only_for(const Model& model) const {
  DropLimits kept = *this;
  std::erase_if(kept.outputs, [&](const ForOutputs& limit) {
    for (size_t place = 0; place < model.main().outputs.size(); ++place) {
      if (matches_any(names_of_output(model, place), limit.pattern)) return false;
    }
    return true;
  });
  return kept;
}

double DropLimits::tightest() const {
  double least = points.value_or(kDefault);
  for (const ForOutputs& limit : outputs) least = std::min(least, limit.points);
  return least;
}

std::vector<std::optional<double>> DropLimits::for_outputs_of(const Model& model) const {
  std::vector<std::optional<double>> limits(model.main().outputs.size(), points);
  for (const ForOutputs& limit : outputs) {
    std::vector<std::string> others;
    for (size_t place = 0; place < limits.size(); ++place) {
      const std::vector<std::string> names = names_of_output(model, place);
      if (matches_any(names, limit.pattern)) {
        limits[place] = limit.points;
      } else {
        others.push_back(names.size() > 2 ? names.back() : names.front());
      }
    }
    require(others.size() < limits.size(), "--max-drop {}= matches no output. Choose from {}",
            limit.pattern, join(others, ", ", 20));
  }
  return limits;
}

double Judgement::proof_needed(double limit) {
  // No number of samples rules out all loss, so the least limits are proven as that of 1 point is.
  constexpr double kLeastLimit = 1;
  return 2 * std::max(limit, kLeastLimit);
}

Judgement Judgement::of(const OutputLoss& loss, std::optional<double> given_limit) {
  constexpr double kRounding = 1e-9;
  const double limit = given_limit.value_or(DropLimits::kDefault);
  if (loss.estimate.points > limit + kRounding) return {loss, limit, Outcome::kOver};
  const bool is_proven =
      !given_limit || loss.is_unchanged || loss.estimate.at_most <= proof_needed(limit);
  return {loss, limit, is_proven ? Outcome::kWithin : Outcome::kUnproven};
}

std::string Judgement::describe_failure(const std::string& basis) const {
  if (outcome == Outcome::kOver) {
    return fmt::format("on {} it loses {}, and --max-drop allows {:g}", basis, loss.describe(),
                       limit);
  }
  return fmt::format(
      "{} cannot show that it is within --max-drop {:g}: it loses {}. That takes {} or more", basis,
      limit, loss.describe(), samples_to_rule_out(proof_needed(limit) - loss.estimate.points));
}

std::vector<Judgement> judge(const std::vector<OutputLoss>& losses,
                             const std::vector<std::optional<double>>& given_limits) {
  std::vector<Judgement> judgements;
  for (const OutputLoss& loss : losses)
    judgements.push_back(Judgement::of(loss, given_limits.at(loss.output)));
  return judgements;
}

const Judgement* worst_failure(const std::vector<Judgement>& judgements) {
  const auto badness = [](const Judgement& one) {
    return std::pair(one.outcome != Judgement::Outcome::kWithin,
                     one.loss.estimate.points - one.limit);
  };
  const auto worst = std::ranges::max_element(judgements, {}, badness);
  return worst != judgements.end() && badness(*worst).first ? &*worst : nullptr;
}

}  // namespace pare
