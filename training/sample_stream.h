#pragma once

#include <optional>
#include <vector>

#include "training/augmentation.h"
#include "training/data/samples.h"

namespace pare {

// What one sample teaches. A remixed one has neither a label nor a target.
struct Example {
  std::vector<Array> inputs;
  std::optional<int32_t> label;
  std::optional<Array> target;

  bool has_answer() const { return label || target; }
  static Example of(const Samples& samples, size_t index, std::vector<Array> inputs);
};

// An endless stream of shuffled epochs. Each place in it always holds the same example, whichever
// thread or process asks.
class SampleStream {
 public:
  // With `remixes`, the fewer samples there are, the more of the stream is remixed from two.
  SampleStream(Samples samples, Augmentation augmentation, bool remixes, uint64_t seed,
               int workers);

  // Reads the samples that the first `length` places hold, so that a bad one fails now, and keeps
  // them if they fit in memory. Returns a fingerprint of them.
  uint64_t read_ahead(uint64_t length);
  // Each worker must keep to one thread at a time.
  Example at(uint64_t place, int worker);

 private:
  struct Epoch {
    uint64_t number;
    std::vector<size_t> order;
  };
  std::vector<size_t> order_of(uint64_t epoch) const;
  std::vector<Array> inputs_of(size_t index) const;

  Samples samples_;
  Augmentation augmentation_;
  double remixed_share_;
  uint64_t seed_;
  // The one that each worker is in.
  std::vector<Epoch> epochs_;
  // By sample. Empty for one that is not kept.
  std::vector<std::vector<Array>> kept_;
};

}  // namespace pare
