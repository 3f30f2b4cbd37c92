// 8-bit nodes that are a function of one earlier tensor become one table lookup, however many they
// are: swish's LOGISTIC and MUL, for example. The reference kernels fill the table.
#include <numeric>

#include "runtime/base/fingerprint.h"
#include "runtime/delegates/simd/lowering.h"
#include "runtime/ops/registry.h"

namespace pare::simd {
namespace {

Lookup as_lookup(Lowering& lowering, LayerId id) {
  if (const std::optional<Lookup>& known = lowering.layer(id).lookup) return *known;
  Lookup identity{id, {}};
  std::iota(identity.table.begin(), identity.table.end(), 0);
  return identity;
}

// Between stored values and the unsigned bytes of cells, either way.
ByteTable flipped(ByteTable table, DataType type) {
  for (uint8_t& byte : table) byte ^= type == DataType::kInt8 ? 0x80 : 0;
  return table;
}

Tensor like(const Value& value, const Shape& shape, const Buffer& data) {
  return {.type = value.type, .shape = shape, .quantization = *value.quantization, .data = data};
}

std::optional<Lookup> compose(Lowering& lowering) {
  const OpContext& context = lowering.context();
  std::optional<LayerId> source;
  std::vector<Tensor> operands;
  for (size_t i = 0; i < context.inputs.size(); ++i) {
    const Value& value = context.in(i);
    if (!value.is_quantized()) return std::nullopt;
    if (lowering.graph().is_constant(lowering.node().inputs[i])) {
      if (value.size() != 1) return std::nullopt;
      operands.push_back(
          like(value, {}, lowering.graph().constant(lowering.node().inputs[i]).data));
      continue;
    }
    const Lookup earlier = as_lookup(lowering, lowering.input(i));
    if (source.value_or(earlier.source) != earlier.source) return std::nullopt;
    source = earlier.source;
    const ByteTable stored = flipped(earlier.table, value.type);
    operands.push_back(like(value, {UINT8_MAX + 1}, Buffer::copy_of(stored.data(), stored.size())));
  }
  if (!source || lowering.layer(*source).image != lowering.output_image()) return std::nullopt;
  std::vector<const Tensor*> inputs;
  for (const Tensor& operand : operands) inputs.push_back(&operand);
  const Tensor output = like(context.out(), {}, {});
  const auto make_table = [&] {
    ByteTable table{};
    const Array results = evaluate(lowering.node(), inputs, std::array{&output})[0];
    std::ranges::copy(results.data.as<uint8_t>(), table.begin());
    return flipped(table, output.type);
  };
  // A node is lowered three times: to check it, to estimate its cost, and to run it.
  WeightCache::Key key = {lowering.node().outputs[0]};
  for (const Tensor& operand : operands)
    key.push_back(static_cast<int64_t>(fingerprint(operand.data.text())));
  try {
    return Lookup{*source, *lowering.cache().get<ByteTable>(key, make_table)};
  } catch (const Error&) {
    // Functions of two operands have another kernel, which takes more scales than the reference.
    if (operands.size() == 1) throw;
    return std::nullopt;
  }
}

}  // namespace

bool lower_as_lookup(Lowering& lowering) {
  const std::optional<Lookup> lookup = compose(lowering);
  if (!lookup) return false;
  const Image image = lowering.output_image();
  const auto run = [kernel = lowering.kernels().look_up, table = lookup->table,
                    is_one_pixel = image.pixels() == 1](const Job& job, int32_t) {
    if (!is_one_pixel) return kernel(table, job.inputs[0], job.output, job.part);
    kernel(table, as_one_row(job.inputs[0], job.part.planes),
           as_one_row(job.output, job.part.planes), {{0, 1}, {0, 1}});
  };
  constexpr double kCyclesPerVector = 8;
  lowering.set_output(lowering.add({.inputs = {lookup->source},
                                    .image = image,
                                    .cycles = lowering.cycles_for(image, kCyclesPerVector),
                                    .run = run,
                                    .lookup = lookup}),
                      "lookup");
  return true;
}

}  // namespace pare::simd
