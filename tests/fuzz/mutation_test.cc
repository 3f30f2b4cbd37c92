#include <random>

#include "runtime/base/error.h"
#include "tests/fuzz/targets.h"
#include "tests/support/catch.h"

namespace pare::fuzz {
namespace {

// Anything but an Error, or a crash, fails the test.
bool is_taken(const Target& target, const std::string& bytes) {
  try {
    target.consume(Buffer::copy_of(bytes.data(), bytes.size()));
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string mutated(std::string bytes, std::mt19937& random) {
  const size_t place = random() % bytes.size();
  switch (random() % 8) {
    case 0:
      return bytes.substr(0, place);
    case 1:
      return bytes.erase(place, 1 + random() % 8);
    case 2:
      bytes[place] = static_cast<char>(random());
      return bytes;
    default:
      // Small numbers in the low byte of a word hit sizes and indices without moving tables.
      bytes[random() % 2 == 0 ? place : place / 4 * 4] = static_cast<char>(random() % 12);
      return bytes;
  }
}

TEST_CASE("each parser takes or refuses damaged input") {
  const Target target = GENERATE(from_range(all_targets()));
  CAPTURE(target.name);
  const std::vector<std::string> seeds = target.seeds();
  const auto valid = std::ranges::count_if(seeds, std::bind_front(is_taken, target));
  // Some models need flags, a checkpoint, or inputs of another size.
  const bool is_model = target.name == "graph" || target.name == "tflite";
  REQUIRE(valid >= (is_model ? std::ssize(seeds) / 2 : std::ssize(seeds)));
  REQUIRE(valid > 0);

  constexpr int kTrials = 3000;
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < kTrials; ++trial)
    refused += is_taken(target, mutated(seeds[trial % seeds.size()], random)) ? 0 : 1;
  // Damaged EXIF data is ignored, as viewers ignore it.
  CHECK((refused > kTrials / 10) == (target.name != "exif"));
}

}  // namespace
}  // namespace pare::fuzz
