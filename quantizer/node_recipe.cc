#include "quantizer/node_recipe.h"

#include <charconv>

#include "graph/targets/stock/narrow_weights.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

NodeRecipe kind_named(std::string_view name) {
  if (name == "float" || name == "float32") return {};
  if (name == "float16") return {.bits = 16};
  if (name == "dynamic") return {.is_dynamic = true, .bits = 8};
  for (const DataType type : {DataType::kUInt8, DataType::kInt8, DataType::kInt16}) {
    if (name == name_of(type)) return {.activations = type, .bits = 8};
  }
  fail("the activations cannot be '{}'. Give float, float16, dynamic, uint8, int8 or int16", name);
}

int whole_number(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  require(error == std::errc() && end == text.end(), "'{}' is not a whole number", text);
  return number;
}

void require_possible(const RecipeRule& rule) {
  const int bits = rule.bits.value_or(4);
  require(bits == 4 || bits == 8 || bits == 16 || bits == 32,
          "weights cannot have {} bits. Give 4, 8, 16 or 32", bits);
  if (rule.block) require_block_size(*rule.block);
  require(rule.block.value_or(0) == 0 || bits == 4, "blocks need bits=4");
  if (!rule.kind || !rule.bits) return;
  require(bits <= 8 || !(rule.kind->is_integer() || rule.kind->is_dynamic),
          "those activations need weights of 4 or 8 bits");
}

}  // namespace

void require_block_size(int block) {
  require(block >= 0 && block % kBlockUnit == 0,
          "a block must be a multiple of {} weights, or 0 for a whole row", kBlockUnit);
}

RecipeRule RecipeRule::parse(std::string_view text) {
  const size_t equals = text.find('=');
  require(equals != std::string_view::npos && equals > 0 && equals + 1 < text.size(),
          "'{}' must be a pattern and its settings, such as '*/query/*=dynamic,bits=4'", text);
  RecipeRule rule{std::string(trim(text.substr(0, equals)))};
  for (const std::string& setting : split(lowercase(text.substr(equals + 1)), ',')) {
    const size_t at = setting.find('=');
    const bool is_bare = at == std::string::npos;
    const std::string_view key = is_bare ? "activations" : trim({setting.data(), at});
    const std::string_view value = trim(std::string_view(setting).substr(is_bare ? 0 : at + 1));
    const auto set = [&](auto& field, const auto& given) {
      require(!field, "'{}' gives the {} twice", text, key);
      field = given;
    };
    if (key == "activations") {
      set(rule.kind, kind_named(value));
    } else {
      require(key == "bits" || key == "block",
              "there is no setting '{}'. Give activations, bits or block", key);
      set(key == "bits" ? rule.bits : rule.block, whole_number(value));
    }
  }
  require_possible(rule);
  return rule;
}

NodeRecipe RecipeRule::applied_to(NodeRecipe recipe, const NodeRecipe& usual) const {
  if (kind) recipe = *kind;
  if (kind && kind->bits == 8) recipe.bits = usual.bits;
  recipe.bits = bits.value_or(block.value_or(0) > 0 ? 4 : recipe.bits);
  recipe.block = block.value_or(usual.block);
  // Float weights leave no integers to multiply by.
  return recipe.bits > 8 ? NodeRecipe{.bits = recipe.bits} : recipe;
}

}  // namespace pare
