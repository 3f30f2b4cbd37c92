#include <catch2/catch.hpp>
#include <random>

#include "runtime/base/file.h"
#include "runtime/model/reader.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

// Whether the file ran. Anything but an Error, or a crash, fails the test.
bool runs(const std::string& bytes, const std::string& backend) {
  constexpr size_t kLargestArena = 1 << 22;
  try {
    Interpreter interpreter =
        make_interpreter(read_tflite(Buffer::copy_of(bytes.data(), bytes.size())), {backend});
    if (interpreter.arena_bytes() < kLargestArena) interpreter.run();
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST_CASE("a damaged .tflite file runs or is refused") {
  const std::string name = GENERATE("int8", "sparse", "lstm", "hybrid");
  const std::string whole(
      map_file(PARE_TESTDATA "/recorded/tflite_" + name + "/model.tflite").text());
  REQUIRE(runs(whole, "auto"));
  for (size_t size = 0; size < whole.size() - 16; size += 97)
    REQUIRE(!runs(whole.substr(0, size), "reference"));

  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string damaged = whole;
    // Small numbers in the low byte of a word hit sizes, indices and options without moving tables.
    for (int edits = 1 + trial % 3; edits > 0; --edits)
      damaged[random() % (whole.size() / 4) * 4] = static_cast<char>(random() % 12);
    refused += runs(damaged, trial % 2 == 0 ? "reference" : "auto") ? 0 : 1;
  }
  CHECK(refused > 300);
  CHECK(refused < 3000);
}

}  // namespace
}  // namespace pare::testing
