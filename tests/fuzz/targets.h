#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/base/buffer.h"

// One target per parser, for libFuzzer and for the seeded mutation test.
namespace pare::fuzz {

struct Target {
  std::string name;
  // Takes the bytes as far as a command would. It may throw Error, and nothing else.
  std::function<void(const Buffer&)> consume;
  // Valid inputs.
  std::function<std::vector<std::string>()> seeds;
};

std::vector<Target> model_targets();
std::vector<Target> keras_targets();
std::vector<Target> data_targets();
std::vector<Target> app_targets();

inline std::vector<Target> all_targets() {
  std::vector<Target> targets = model_targets();
  for (Target& target : keras_targets()) targets.push_back(std::move(target));
  for (Target& target : data_targets()) targets.push_back(std::move(target));
  for (Target& target : app_targets()) targets.push_back(std::move(target));
  return targets;
}

// The contents of the recorded files, up to some size, whose paths match the pattern.
std::vector<std::string> recorded_files(const std::string& pattern, size_t most_bytes = 1 << 16);

}  // namespace pare::fuzz
