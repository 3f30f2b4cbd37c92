#include "tools/report/scores.h"

namespace pare {

Json to_json(const Scores& scores) {
  const auto share = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  return {{"samples", scores.samples},
          {"top1", share(scores.top1)},
          {"reference_top1", share(scores.reference_top1)},
          {"agreement", share(scores.agreement)},
          {"relative_error", share(scores.relative_error)}};
}

void print_scores(const Scores& scores, const std::string& reference) {
  const auto print = [](const char* name, std::optional<double> share, const std::string& note) {
    if (share) print_line(fmt::format("{:<14}{:>7}{}", name, format_percent(*share), note));
  };
  print_line(fmt::format("{:<14}{:>7}", "samples", scores.samples));
  print("top-1", scores.top1,
        scores.reference_top1
            ? fmt::format("  ({} for {})", format_percent(*scores.reference_top1), reference)
            : "");
  print("agreement", scores.agreement, "  with " + reference);
  print("output error", scores.relative_error, "  of the outputs' root mean square");
}

}  // namespace pare
