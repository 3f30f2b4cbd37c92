#include "training/data/cases.h"

#include "runtime/api/backends.h"

namespace pare {
namespace {

// The default size is often 1, which pooling empties and in which a window sees only padding.
InputSeeder with_useful_sizes(const Model& model, InputSeeder seeder) {
  // The first suits text and five halvings, and the second networks without padding.
  constexpr std::array kSizes = {32, 256};
  if (!seeder.has_dynamic_sizes()) return seeder;
  for (const int32_t size : kSizes) {
    InputSeeder sized = seeder;
    sized.set_dynamic_sizes(size);
    try {
      const std::vector<Array> inputs = sized.draw(0);
      Interpreter interpreter = make_interpreter(model, {}, shapes_of(inputs));
      run_fitted(interpreter, inputs);
      return sized;
    } catch (const Error&) {
      continue;
    }
  }
  return seeder;
}

}  // namespace

std::optional<ValueRange> seeded_range(const Preprocessing& preprocessing) {
  return preprocessing.scales_pixels() ? std::optional(preprocessing.extremes()) : std::nullopt;
}

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Cases Cases::seeded(const Model& model, InputSeeder seeder, size_t count, uint64_t seed) {
  const InputSeeder sized = with_useful_sizes(model, std::move(seeder));
  return {.count = count,
          .inputs = [sized, seed](size_t i) { return sized.draw((seed << 32) + i); },
          .is_seeded = true,
          .description = count_of(count, "seeded input")};
}

Cases Cases::from_samples(const Samples& samples) {
  Cases cases{.count = samples.size(),
              .inputs = [samples](size_t i) { return samples.inputs(i); },
              .description = count_of(samples.size(), "sample")};
  if (samples.has_labels()) cases.label = [samples](size_t i) { return samples.label(i); };
  if (samples.has_annotations())
    cases.annotation = [samples](size_t i) { return samples.annotation(i); };
  cases.metric = samples.metric();
  return cases;
}

}  // namespace pare
