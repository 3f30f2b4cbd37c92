#include "graph/tflite/writer.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "graph/tflite/appendix.h"
#include "graph/tflite/by_content.h"
#include "graph/tflite/op_versions.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/base/system.h"
#include "runtime/model/strings.h"
#include "runtime/model/validate.h"
#include "runtime/model/zip_trailer.h"
#include "schema/tflite_generated.h"

namespace pare {
namespace {

using flatbuffers::Offset;

constexpr uint32_t kSchemaVersion = 3;
constexpr size_t kDataAlignment = 16;

// An upper bound, so that the builder need not grow, which would copy all weights.
size_t size_bound(const Model& model) {
  constexpr size_t kPerItem = 320;
  size_t bytes = 4096 + model.description.size();
  std::set<std::string_view, ByContent> constants;
  std::set<const Sparsity*> layouts;
  for (const Metadata& entry : model.metadata) bytes += kPerItem + entry.data.size();
  for (const Subgraph& graph : model.subgraphs) {
    for (const Node& node : graph.nodes)
      bytes +=
          kPerItem + 4 * (node.inputs.size() + node.outputs.size()) + node.custom_options.size();
    for (const Tensor& tensor : graph.tensors) {
      bytes += kPerItem + tensor.name.size() + 20 * tensor.quantization.scales.size();
      if (constants.insert(tensor.data.text()).second) bytes += tensor.data.size();
      if (!tensor.sparsity || !layouts.insert(tensor.sparsity.get()).second) continue;
      for (const SparseLevel& level : tensor.sparsity->levels)
        bytes += kPerItem + 4 * (level.segments.size() + level.indices.size());
    }
  }
  return bytes;
}

// Touching a large model's small pages for the first time takes longer than filling them.
class HugePageAllocator final : public flatbuffers::DefaultAllocator {
 public:
  static HugePageAllocator& instance() {
    static HugePageAllocator allocator;
    return allocator;
  }
  uint8_t* allocate(size_t size) override {
    uint8_t* bytes = DefaultAllocator::allocate(size);
    advise_huge_pages(bytes, size);
    return bytes;
  }
};

class Writer {
 public:
  explicit Writer(size_t capacity) : builder_(capacity, &HugePageAllocator::instance()) {
    buffers_.push_back(fb::CreateBuffer(builder_));
  }

  flatbuffers::DetachedBuffer write(const Model& model) {
    // The builder fills its memory from the back. Weights go first, so the structure ends up
    // together at the front, and reading it touches few pages.
    for (const Subgraph& graph : model.subgraphs) {
      for (const Tensor& tensor : graph.tensors) buffer(tensor.data);
    }
    std::vector<Offset<fb::Metadata>> metadata;
    std::vector<int32_t> unnamed;
    for (const Metadata& entry : model.metadata) {
      const uint32_t index = buffer(entry.data);
      if (entry.name.empty()) {
        unnamed.push_back(static_cast<int32_t>(index));
      } else {
        metadata.push_back(fb::CreateMetadata(builder_, text(entry.name), index));
      }
    }
    // Braces fix the order of evaluation, and with it the bytes, on every compiler.
    const std::tuple parts{tables(model.subgraphs, &Writer::subgraph),
                           tables(model.signatures, &Writer::signature),
                           list(codes_),
                           text(model.description),
                           list(buffers_),
                           optional_list(unnamed),
                           optional_list(metadata)};
    const auto& [subgraphs, signatures, codes, description, buffers, unnamed_list, metadata_list] =
        parts;
    fb::FinishModelBuffer(
        builder_, fb::CreateModel(builder_, kSchemaVersion, codes, subgraphs, description, buffers,
                                  unnamed_list, metadata_list, signatures));
    return builder_.Release();
  }

 private:
  template <typename T>
  using List = Offset<flatbuffers::Vector<T>>;

  Offset<flatbuffers::String> text(const std::string& value) {
    return builder_.CreateString(value);
  }
  template <typename T>
  List<T> list(const std::vector<T>& values) {
    return builder_.CreateVector(values);
  }
  template <typename T>
  List<T> optional_list(const std::vector<T>& values) {
    return values.empty() ? List<T>() : list(values);
  }

  template <typename Item, typename Table>
  List<Offset<Table>> tables(const std::vector<Item>& items,
                             Offset<Table> (Writer::*write_one)(const Item&)) {
    std::vector<Offset<Table>> offsets;
    for (const Item& item : items) offsets.push_back((this->*write_one)(item));
    return list(offsets);
  }

  List<uint8_t> aligned_bytes(const Buffer& data) {
    if (data.is_null()) return {};
    builder_.ForceVectorAlignment(data.size(), 1, kDataAlignment);
    uint8_t* target = nullptr;
    const List<uint8_t> bytes = builder_.CreateUninitializedVector(data.size(), &target);
    copy_bytes(target, data.data(), data.size());
    return bytes;
  }

  // Equal bytes are stored once, so weights that were shared stay so however they were changed.
  // A constant with no bytes still needs a buffer, or stock would not take it for a constant.
  uint32_t buffer(const Buffer& data) {
    if (data.is_null()) return 0;
    const auto [entry, is_new] = buffer_indices_.try_emplace(data.text(), buffers_.size());
    if (is_new) buffers_.push_back(fb::CreateBuffer(builder_, aligned_bytes(data)));
    return entry->second;
  }

  template <typename T>
  List<T> narrowed(const std::vector<int32_t>& values) {
    builder_.ForceVectorAlignment(values.size(), sizeof(T), sizeof(int32_t));
    return list(std::vector<T>(values.begin(), values.end()));
  }

  std::pair<fb::Indices, Offset<void>> indices(const std::vector<int32_t>& values) {
    const size_t width = index_width(values);
    if (width == 1)
      return {fb::Indices::Indices8,
              fb::CreateIndices8(builder_, narrowed<uint8_t>(values)).Union()};
    if (width == 2)
      return {fb::Indices::Indices16,
              fb::CreateIndices16(builder_, narrowed<uint16_t>(values)).Union()};
    return {fb::Indices::Indices32, fb::CreateIndices32(builder_, list(values)).Union()};
  }

  Offset<fb::SparseLevel> sparse_level(const SparseLevel& level) {
    if (!level.compressed) return fb::CreateSparseLevel(builder_, false, level.dense_size);
    const auto [segments_kind, segments] = indices(level.segments);
    const auto [indices_kind, coordinates] = indices(level.indices);
    return fb::CreateSparseLevel(builder_, true, level.dense_size, segments_kind, segments,
                                 indices_kind, coordinates);
  }

  Offset<fb::Sparsity> sparsity(const Sparsity& layout) {
    if (const auto known = layouts_.find(&layout); known != layouts_.end()) return known->second;
    const auto order = list(layout.order);
    const auto blocked_axes = list(layout.blocked_axes);
    return layouts_[&layout] = fb::CreateSparsity(builder_, order, blocked_axes,
                                                  tables(layout.levels, &Writer::sparse_level));
  }

  Offset<void> details(const TensorExtras::QuantizationDetails& d) {
    switch (static_cast<fb::QuantizationDetails>(d.scheme)) {
      case fb::QuantizationDetails::CustomQuantization:
        return fb::CreateCustomQuantization(builder_, aligned_bytes(d.custom)).Union();
      case fb::QuantizationDetails::BlockQuantization:
        return fb::CreateBlockQuantization(builder_, d.scales, d.zero_points, d.block,
                                           optional_list(d.axes))
            .Union();
      case fb::QuantizationDetails::MultiAxisQuantization:
        return fb::CreateMultiAxisQuantization(builder_, d.scales, d.zero_points, d.block,
                                               list(d.axes))
            .Union();
      default:
        return {};
    }
  }

  Offset<fb::Quantization> quantization(const Quantization& q,
                                        const TensorExtras::QuantizationDetails& d) {
    if (q.empty() && q.min.empty() && q.max.empty() && d.scheme == 0) return {};
    const std::tuple parts{optional_list(q.min), optional_list(q.max), optional_list(q.scales),
                           optional_list(q.zero_points), details(d)};
    const auto& [min, max, scales, zero_points, extra] = parts;
    return fb::CreateQuantization(builder_, min, max, scales, zero_points,
                                  static_cast<fb::QuantizationDetails>(d.scheme), extra, q.axis);
  }

  Offset<fb::VariantElement> variant_element(const TensorExtras::VariantElement& element) {
    return fb::CreateVariantElement(builder_, list(element.shape),
                                    static_cast<int8_t>(element.type), element.has_rank);
  }

  Offset<fb::Tensor> tensor(const Tensor& t) {
    const TensorExtras extras = t.extras ? *t.extras : TensorExtras();
    const std::tuple parts{list(t.shape),
                           text(t.name),
                           quantization(t.quantization, extras.details),
                           t.sparsity ? sparsity(*t.sparsity) : Offset<fb::Sparsity>(),
                           optional_list(t.dynamic_axes != 0 ? t.signature() : Shape()),
                           t.extras ? tables(extras.variant_elements, &Writer::variant_element)
                                    : List<Offset<fb::VariantElement>>()};
    const auto& [shape, name, scales, layout, signature, elements] = parts;
    return fb::CreateTensor(builder_, shape, static_cast<int8_t>(t.type), buffer(t.data), name,
                            scales, t.is_variable, layout, signature, t.has_rank, elements);
  }

  uint32_t code_index(const Node& node) {
    const int32_t version = node.version > 0 ? node.version : lowest_version(*graph_, node);
    const auto [entry, is_new] =
        code_indices_.try_emplace({node.op, node.custom_name, version}, codes_.size());
    if (is_new) {
      const auto narrow =
          static_cast<int8_t>(std::min(node.op, Op::PLACEHOLDER_FOR_GREATER_OP_CODES));
      const auto name =
          node.op == Op::CUSTOM ? text(node.custom_name) : Offset<flatbuffers::String>();
      codes_.push_back(
          fb::CreateOperatorCode(builder_, narrow, name, version, static_cast<int32_t>(node.op)));
    }
    return entry->second;
  }

  Offset<fb::Operator> node(const Node& n) {
    const std::tuple parts{code_index(n),
                           list(n.inputs),
                           list(n.outputs),
                           with_context([&] { return graph_->describe(n); },
                                        [&] { return n.options.write(builder_); }),
                           aligned_bytes(n.custom_options),
                           optional_list(n.mutated_inputs),
                           optional_list(n.intermediates)};
    const auto& [code, inputs, outputs, options, custom_options, mutated, intermediates] = parts;
    fb::OperatorBuilder result(builder_);
    result.add_code_index(code);
    result.add_inputs(inputs);
    result.add_outputs(outputs);
    result.add_custom_options(custom_options);
    result.add_mutated_inputs(mutated);
    result.add_intermediates(intermediates);
    result.add_debug_index(n.debug_index);
    if (n.options.extended()) {
      result.add_extended_options(options);
      result.add_extended_options_type(static_cast<fb::ExtendedOptions>(n.options.tag()));
    } else {
      result.add_options(options);
      result.add_options_type(static_cast<fb::BuiltinOptions>(n.options.tag()));
    }
    return result.Finish();
  }

  Offset<fb::Subgraph> subgraph(const Subgraph& graph) {
    graph_ = &graph;
    const std::tuple parts{tables(graph.tensors, &Writer::tensor), list(graph.inputs),
                           list(graph.outputs), tables(graph.nodes, &Writer::node),
                           text(graph.name)};
    const auto& [tensors, inputs, outputs, nodes, name] = parts;
    return fb::CreateSubgraph(builder_, tensors, inputs, outputs, nodes, name, graph.debug_index);
  }

  Offset<fb::NamedTensor> named_tensor(const NamedTensor& entry) {
    return fb::CreateNamedTensor(builder_, text(entry.name), entry.tensor);
  }

  Offset<fb::Signature> signature(const Signature& s) {
    const auto inputs = tables(s.inputs, &Writer::named_tensor);
    const auto outputs = tables(s.outputs, &Writer::named_tensor);
    return fb::CreateSignature(builder_, inputs, outputs, text(s.key), {}, s.subgraph);
  }

  flatbuffers::FlatBufferBuilder builder_;
  const Subgraph* graph_ = nullptr;
  std::vector<Offset<fb::Buffer>> buffers_;
  std::map<std::string_view, uint32_t, ByContent> buffer_indices_;
  std::map<const Sparsity*, Offset<fb::Sparsity>> layouts_;
  std::vector<Offset<fb::OperatorCode>> codes_;
  std::map<std::tuple<Op, std::string, int32_t>, uint32_t> code_indices_;
};

Buffer write_flatbuffer(Model model) {
  validate(model);
  for (Subgraph& graph : model.subgraphs) {
    for (Tensor& tensor : graph.tensors) {
      if (tensor.type == DataType::kString && tensor.is_constant())
        tensor.data = pack_strings(tensor.data.as<std::string_view>());
    }
  }
  const size_t capacity = size_bound(model);
  require(capacity < limits::kModelBytes,
          "the model would be over the format's limit of 2 GiB. Convert a part of it with --input "
          "and --output");
  const auto bytes = std::make_shared<flatbuffers::DetachedBuffer>(
      Writer(capacity / kDataAlignment * kDataAlignment).write(model));
  return {bytes, bytes->data(), bytes->size()};
}

}  // namespace

void require_savable(const Model& model) {
  require(model.unread_part.empty(),
          "{} is newer than Pare, and saving would lose it. Upgrade Pare, or export the model for "
          "an older runtime",
          model.unread_part);
  bool has_custom_ops = false;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Node& node : graph.nodes) {
      has_custom_ops |= node.op == Op::CUSTOM;
      if (node.version > 0)
        with_context([&] { return graph.describe(node); }, [&] { node.options.bytes(); });
    }
  }
  if (has_custom_ops) with_appendix_at(model, model.appendix_offset);
}

Buffer write_tflite(const Model& model) {
  require_savable(model);
  Buffer body = write_flatbuffer(model);
  if (model.appendix.empty() && model.archive.empty()) return body;
  std::string file(body.text());
  if (!model.appendix.empty()) {
    const size_t offset = place_for_appendix(model, body.size());
    file = write_flatbuffer(with_appendix_at(model, offset)).text();
    file.resize(offset);
    file.append(model.appendix.text());
  }
  if (!model.archive.empty()) file.append(relocate_zip(model.archive, file.size()).text());
  return Buffer::adopt(std::move(file));
}

size_t save_tflite(const Model& model, const std::string& path) {
  const Buffer bytes = write_tflite(model);
  write_file(path, {bytes.text()});
  return bytes.size();
}

}  // namespace pare
