#include "graph/tflite/appendix.h"

#include <flatbuffers/flexbuffers.h>

#include "runtime/ops/custom_options.h"

namespace pare {
namespace {

constexpr std::string_view kDispatchOp = "DISPATCH_OP";
// Drivers map bytecode into memory, and the largest pages in use have 64 KiB.
constexpr size_t kBytecodeAlignment = 1 << 16;
constexpr size_t kPlainAlignment = 64;

bool is_dispatch(const Node& node) {
  return node.op == Op::CUSTOM && node.custom_name == kDispatchOp;
}

bool is_foreign(const Node& node) {
  return node.op == Op::CUSTOM && node.custom_name != kDetectionPostProcess &&
         node.custom_name != kAudioSpectrogram && node.custom_name != kMfcc;
}

void move_bytecode(Node& node, const Model& model, size_t new_offset) {
  const std::span<const uint8_t> stored = node.custom_options.as<uint8_t>();
  std::vector<uint8_t> bytes(stored.begin(), stored.end());
  bytes.push_back(0);  // the verifier lets a key lack its final zero
  std::vector<uint8_t> visited;
  require(!stored.empty() && flexbuffers::VerifyBuffer(bytes.data(), stored.size(), &visited),
          "the options of {} are damaged. Compile the model again", kDispatchOp);
  const flexbuffers::Map options = flexbuffers::GetRoot(bytes.data(), stored.size()).AsMap();
  flexbuffers::Reference offset = options["bytecode_offset"];
  const flexbuffers::Reference size = options["bytecode_size"];
  if (size.IsNull() || (size.IsIntOrUint() && size.AsUInt64() == 0)) return;
  const bool has_place = offset.IsIntOrUint() && offset.AsUInt64() >= model.appendix_offset;
  const uint64_t within = has_place ? offset.AsUInt64() - model.appendix_offset : 0;
  require(has_place && within < model.appendix.size() && offset.MutateUInt(new_offset + within),
          "saving would lose the NPU bytecode of {}. Use Pare first, and compile its result",
          kDispatchOp);
  node.custom_options = Buffer::adopt(std::move(bytes)).slice(0, stored.size());
}

}  // namespace

size_t place_for_appendix(const Model& model, size_t earliest) {
  const bool has_bytecode = std::ranges::any_of(model.subgraphs, [](const Subgraph& graph) {
    return std::ranges::any_of(graph.nodes, is_dispatch);
  });
  const size_t alignment = has_bytecode ? kBytecodeAlignment : kPlainAlignment;
  const size_t offset = earliest - earliest % alignment + model.appendix_offset % alignment;
  return offset < earliest ? offset + alignment : offset;
}

Model with_appendix_at(Model model, size_t offset) {
  for (Subgraph& graph : model.subgraphs) {
    for (Node& node : graph.nodes) {
      if (is_dispatch(node)) {
        move_bytecode(node, model, offset);
      } else if (is_foreign(node) && !model.appendix.empty()) {
        fail(
            "{} bytes follow the model, and the custom op {} may look for them where they are now. "
            "Saving would move them. Use Pare first, and append them to its result",
            model.appendix.size(), node.custom_name);
      }
    }
  }
  return model;
}

}  // namespace pare
