#include "tools/search/explorer.h"

#include <algorithm>

#include "runtime/base/log.h"

namespace pare {
namespace {

// A mix is bisected this often, which finds its share of nodes to within 3%.
constexpr int kMixSteps = 5;
constexpr std::array kStructuredShares = {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9};
// Indices take about as much room as 8-bit weights, so fewer zeros than half save nothing.
constexpr std::array kSparsities = {0.6, 0.7, 0.8, 0.9};

class Explorer {
 public:
  Explorer(Trials& trials, const Goal& goal, const Target* target,
           const std::function<std::vector<std::string>()>& rank_nodes)
      : trials_(trials), goal_(goal), target_(target), rank_nodes_(rank_nodes) {}

  void run() {
    const bool is_for_dsp = target_ != nullptr && target_->quantizing && !target_->tailoring;
    is_for_dsp ? try_integer_types() : try_all_types();
    const CompressionTrial* furthest = smallest([](const Settings&) { return true; });
    if (furthest == nullptr) return;
    const Settings quantized = furthest->settings;
    if (!is_for_dsp) try_mix(quantized);
    // Where 4 bits leave little of the limit, pruning at 8 bits may get further.
    const Settings pruned = try_pruning(quantized, true);
    const CompressionTrial* of_8_bits =
        smallest([](const Settings& one) { return is_plain(one) && one.bits == 8; });
    if (of_8_bits != nullptr && quantized.bits == 4 && pruned.sparsity == 0)
      try_pruning(of_8_bits->settings, true);
    if (const CompressionTrial* base =
            smallest([&](const Settings& one) { return is_plain(one) && stores_sparse(one); }))
      try_pruning(base->settings, false);
  }

 private:
  static bool is_plain(const Settings& settings) {
    return settings.sparsity == 0 && settings.node.empty();
  }

  bool may_have_4_bits() const { return target_ == nullptr || !target_->quantizing; }
  bool suits_target(const std::string& type) const {
    return may_have_4_bits() || std::ranges::count(target_->quantizing->types, type) > 0;
  }

  // Whether stock takes its weights sparse, and for a target with sparse kernels, runs them so.
  bool stores_sparse(const Settings& settings) const {
    if (target_ != nullptr && target_->quantizing) return target_->quantizing->takes_sparse_weights;
    const bool is_float = settings.type.value_or(Scheme::kFloat16) == Scheme::kFloat16;
    const bool is_8_bits =
        settings.bits == 8 && (settings.type == Scheme::kInt8 || settings.type == Scheme::kUInt8);
    return is_float || (is_8_bits && target_ == nullptr);
  }

  // Whether what is sought lies among smaller files.
  bool leads_further(const CompressionTrial& trial) const {
    return trial.refusal.empty() &&
           (goal_.seeks_smallest ? trial.is_within : trial.is_within && !goal_.fits(trial));
  }
  bool leads_further(const Settings& settings) { return leads_further(trials_.of(settings)); }

  // Of the trials that lead further. Null if there is none.
  const CompressionTrial* smallest(const std::function<bool(const Settings&)>& counts) const {
    const CompressionTrial* best = nullptr;
    for (const CompressionTrial& trial : trials_.all()) {
      if (leads_further(trial) && counts(trial.settings) &&
          (best == nullptr || trial.bytes < best->bytes))
        best = &trial;
    }
    return best;
  }

  void try_integer_types() {
    if (suits_target("uint8")) trials_.of({.type = Scheme::kUInt8});
    if (leads_further({.type = Scheme::kInt8}))
      trials_.of({.type = Scheme::kInt8, .per_tensor = true});
  }

  void try_all_types() {
    trials_.of({});
    if (suits_target("float16")) trials_.of({.type = Scheme::kFloat16});
    const bool dynamic_leads = suits_target("dynamic") && leads_further({.type = Scheme::kDynamic});
    if (dynamic_leads) trials_.of({.type = Scheme::kDynamic, .per_tensor = true});
    const CompressionTrial& integers = trials_.of({.type = Scheme::kInt8});
    if (leads_further(integers)) {
      try_integer_types();
    } else if (!integers.is_within) {
      trials_.of({.type = Scheme::kInt8, .allow_float = true});
      // Of the targets, only one that says so runs it.
      if ((target_ == nullptr || (target_->tailoring && suits_target("int16x8"))) && !dynamic_leads)
        trials_.of({.type = Scheme::kInt16x8});
    }
    if (!may_have_4_bits()) return;
    if (dynamic_leads && leads_further({.type = Scheme::kDynamic, .bits = 4}))
      trials_.of({.type = Scheme::kDynamic, .bits = 4, .block = 0});
    if (leads_further(integers)) trials_.of({.type = Scheme::kInt8, .bits = 4});
  }

  // Takes the next coarser weights, and bisects how many nodes keep the finer ones.
  void try_mix(const Settings& finer) {
    const bool is_float = finer.type.value_or(Scheme::kFloat16) == Scheme::kFloat16;
    if (finer.bits == 4 || !(is_float ? suits_target("dynamic") : may_have_4_bits())) return;
    Settings mix{.type = Scheme::kDynamic};
    if (!is_float)
      mix = {.type = finer.type == Scheme::kUInt8 ? Scheme::kInt8 : finer.type,
             .bits = 4,
             .allow_float = finer.allow_float};
    if (!trials_.of(mix).refusal.empty()) return;
    const std::vector<std::string> names = ranked_nodes();
    size_t too_few = 0;
    size_t enough = names.size();
    for (int step = 0; step < kMixSteps && too_few + 1 < enough; ++step) {
      const size_t count = (too_few + enough) / 2;
      mix.node.clear();
      for (size_t i = 0; i < count; ++i)
        mix.node.push_back(names[i] + (is_float ? "=float16" : "=bits=8"));
      const CompressionTrial& trial = trials_.of(mix);
      // The check may well fail what is only just within.
      (leads_further(trial) && (trial.is_promising || !goal_.seeks_smallest) ? enough : too_few) =
          count;
    }
  }

  std::vector<std::string> ranked_nodes() const {
    try {
      return rank_nodes_();
    } catch (const Error& error) {
      log_info("no mix of types is tried, as {}", error.what());
      return {};
    }
  }

  // Prunes more and more. Returns the last settings that lead further.
  Settings try_pruning(Settings settings, bool is_structured) {
    for (const double share :
         is_structured ? std::span<const double>(kStructuredShares) : kSparsities) {
      Settings next = settings;
      next.structured = is_structured;
      next.sparsity = share;
      if (!leads_further(next)) break;
      settings = next;
    }
    return settings;
  }

  Trials& trials_;
  const Goal& goal_;
  const Target* target_;
  const std::function<std::vector<std::string>()>& rank_nodes_;
};

}  // namespace

void explore(Trials& trials, const Goal& goal, const Target* target,
             const std::function<std::vector<std::string>()>& rank_nodes) {
  Explorer(trials, goal, target, rank_nodes).run();
}

}  // namespace pare
