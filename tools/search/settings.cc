#include "tools/search/settings.h"

#include "runtime/base/text.h"
#include "training/data/cases.h"

namespace pare {
namespace {

std::string name_of(std::optional<Scheme> type) {
  for (const auto& [name, scheme] : named_schemes()) {
    if (scheme == type) return name;
  }
  return "float32";
}

}  // namespace

Json Settings::to_json() const {
  Json json = {{"type", name_of(type)}};
  if (sparsity > 0) json["sparsity"] = sparsity;
  if (structured) json["structured"] = true;
  if (bits != Settings().bits) json["bits"] = bits;
  if (block != Settings().block) json["block"] = block;
  if (per_tensor) json["per-tensor"] = true;
  if (allow_float) json["allow-float"] = true;
  if (!node.empty()) json["node"] = node;
  return json;
}

std::string Settings::describe() const {
  std::vector<std::string> parts;
  if (sparsity > 0)
    parts.push_back(fmt::format("{:g}% {}", 100 * sparsity, structured ? "structured" : "sparse"));
  parts.push_back(name_of(type));
  if (bits != Settings().bits) parts.push_back(fmt::format("{} bits", bits));
  if (block != Settings().block) parts.push_back(fmt::format("block {}", block));
  if (per_tensor) parts.emplace_back("per tensor");
  if (allow_float) parts.emplace_back("some float");
  if (!node.empty()) parts.push_back(count_of(node.size(), "finer node"));
  return join(parts);
}

}  // namespace pare
