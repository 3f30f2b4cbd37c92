#include "runtime/model/reader.h"

#include <algorithm>

#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/model/strings.h"
#include "runtime/model/validate.h"
#include "runtime/model/zip_trailer.h"
#include "schema/tflite_generated.h"

namespace pare {
namespace {

constexpr uint32_t kSchemaVersion = 3;
constexpr size_t kWidestScalar = 8;

template <typename T>
using TableList = flatbuffers::Vector<flatbuffers::Offset<T>>;

std::string text_of(const flatbuffers::String* text) { return text ? text->str() : ""; }

bool is_aligned(const void* address, size_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

// Whether the node runs another subgraph, or code that is not in the file.
bool runs_other_code(Op op) {
  return op == Op::CUSTOM || op == Op::WHILE || op == Op::IF || op == Op::CALL ||
         op == Op::STABLEHLO_WHILE || op == Op::STABLEHLO_CASE || op == Op::STABLEHLO_COMPOSITE;
}

class Reader {
 public:
  explicit Reader(Buffer file)
      : file_(std::move(file)),
        verifier_(file_.as<uint8_t>().data(), std::min(file_.size(), limits::kModelBytes - 1),
                  limits::kNesting, static_cast<uint32_t>(8 * limits::kNodes)),
        budget_(kCopiesAllowed * file_.size() + kSlack) {}

  Model read() {
    require(fb::VerifyModelBuffer(verifier_), "its structure is inconsistent");
    root_ = known(fb::GetModel(file_.data()));
    require(root_->version() == kSchemaVersion, "it has schema version {}, not {}",
            root_->version(), kSchemaVersion);
    require(tables_of(root_->external_buffers()).empty(),
            "its weights are kept in other files, which Pare does not read");
    Model model{.description = text(root_->description()), .archive = zip_trailer(file_)};
    for (const auto* graph : tables_of(root_->subgraphs())) {
      model.subgraphs.push_back(subgraph(*graph));
    }
    for (const auto* entry : tables_of(root_->metadata())) {
      model.metadata.push_back({text(entry->name()), buffer(entry->buffer())});
    }
    for (const int32_t index : list(root_->unnamed_metadata())) {
      model.metadata.push_back({"", buffer(index)});
    }
    for (const auto* entry : tables_of(root_->signatures())) {
      model.signatures.push_back({text(entry->key()), static_cast<int32_t>(entry->subgraph()),
                                  named(entry->inputs()), named(entry->outputs())});
    }
    read_appendix(model);
    model.unread_part = unread_part_;
    return model;
  }

 private:
  // Tables may share one vector, so a small file could otherwise expand without bound.
  static constexpr size_t kCopiesAllowed = 32;
  static constexpr size_t kSlack = 1 << 20;

  void spend(size_t bytes) {
    require(bytes <= budget_, "it repeats the same data too often");
    budget_ -= bytes;
  }

  // Notes a field that the schema lacks. Without its type, not even its bytes can be copied.
  template <typename T>
  const T* known(const T* table) {
    if (!table) return nullptr;
    const flatbuffers::TypeTable& fields = *T::MiniReflectTypeTable();
    if (const auto field = undeclared_field(table, fields.num_elems)) {
      unread_part_ =
          fmt::format("field {} of the table whose first field is '{}'", *field, fields.names[0]);
    }
    return table;
  }

  template <typename T>
  std::vector<const T*> tables_of(const TableList<T>* list) {
    std::vector<const T*> tables;
    for (size_t i = 0; list && i < list->size(); ++i) tables.push_back(known(list->Get(i)));
    return tables;
  }

  // Bytes that follow the flatbuffer and that one of its tables points to.
  Buffer outside(size_t offset, size_t size) {
    Buffer bytes = file_.slice(offset, size);
    end_of_outside_ = std::max(end_of_outside_, offset + size);
    return bytes;
  }

  void read_appendix(Model& model) const {
    const size_t start = std::max(verifier_.GetComputedSize(), end_of_outside_);
    const size_t end = file_.size() - model.archive.size();
    if (start >= end) return;
    const Buffer rest = file_.slice(start, end - start);
    if (rest.text().find_first_not_of('\0') == std::string_view::npos) return;  // only padding
    model.appendix = rest;
    model.appendix_offset = start;
  }

  std::string text(const flatbuffers::String* source) {
    spend(source ? source->size() : 0);
    return text_of(source);
  }

  // Copies bytes, since the verifier does not check the alignment of 64-bit elements.
  template <typename T>
  std::vector<T> list(const flatbuffers::Vector<T>* source) {
    if (!source) return {};
    spend(source->size() * sizeof(T));
    std::vector<T> values(source->size());
    copy_bytes(values.data(), source->Data(), values.size() * sizeof(T));
    return values;
  }

  Buffer view(const flatbuffers::Vector<uint8_t>* bytes) const {
    if (!bytes || bytes->size() == 0) return {};
    return file_.slice(bytes->Data() - file_.as<uint8_t>().data(), bytes->size());
  }

  Buffer buffer(uint32_t index) {
    const auto* buffers = root_->buffers();
    if (index == 0 && (!buffers || buffers->size() == 0)) return {};
    require(buffers && index < buffers->size(), "buffer {} is missing", index);
    const fb::Buffer& entry = *known(buffers->Get(index));
    return entry.offset() > 1 ? outside(entry.offset(), entry.size()) : view(entry.data());
  }

  std::vector<NamedTensor> named(const TableList<fb::NamedTensor>* entries) {
    std::vector<NamedTensor> result;
    for (const auto* entry : tables_of(entries)) {
      result.push_back({text(entry->name()), static_cast<TensorId>(entry->tensor())});
    }
    return result;
  }

  std::vector<int32_t> indices(fb::Indices kind, const void* table) {
    const auto widen = [&](const auto* typed) {
      const auto values = list(known(typed)->values());
      return std::vector<int32_t>(values.begin(), values.end());
    };
    if (table && kind == fb::Indices::Indices32)
      return widen(static_cast<const fb::Indices32*>(table));
    if (table && kind == fb::Indices::Indices16)
      return widen(static_cast<const fb::Indices16*>(table));
    if (table && kind == fb::Indices::Indices8)
      return widen(static_cast<const fb::Indices8*>(table));
    return {};
  }

  Sparsity sparsity(const fb::Sparsity& source) {
    Sparsity result{list(source.order()), list(source.blocked_axes())};
    for (const auto* level : tables_of(source.levels())) {
      result.levels.push_back({level->compressed(), level->dense_size(),
                               indices(level->segments_type(), level->segments()),
                               indices(level->indices_type(), level->indices())});
    }
    return result;
  }

  TensorExtras::QuantizationDetails details(const fb::Quantization& source) {
    TensorExtras::QuantizationDetails result{static_cast<uint8_t>(source.details_type())};
    const auto read_blocks = [&](const auto& blocks) {
      result.scales = blocks.scales();
      result.zero_points = blocks.zero_points();
      result.block = blocks.block();
    };
    if (const auto* custom = known(source.details_as_CustomQuantization())) {
      result.custom = view(custom->bytes());
    } else if (const auto* blocks = known(source.details_as_BlockQuantization())) {
      read_blocks(*blocks);
      result.axes = list(blocks->block_shape());
    } else if (const auto* multiple = known(source.details_as_MultiAxisQuantization())) {
      read_blocks(*multiple);
      result.axes = list(multiple->axes());
    } else {
      require(result.scheme == 0, "quantization scheme {} is newer than Pare", result.scheme);
    }
    return result;
  }

  Tensor tensor(const fb::Tensor& source) {
    spend(sizeof(Tensor) / kCopiesAllowed);
    Tensor result{.name = text(source.name()),
                  .type = static_cast<DataType>(source.type()),
                  .shape = list(source.shape()),
                  .data = buffer(source.buffer()),
                  .is_variable = source.is_variable(),
                  .has_rank = source.has_rank()};
    if (result.type == DataType::kString && result.is_constant()) {
      spend(result.data.size());
      result.data = unpack_strings(result.data, result.shape).data;
    } else if (!is_aligned(result.data.data(),
                           std::clamp<size_t>(size_of(result.type), 1, kWidestScalar))) {
      spend(result.data.size());
      result.data = Buffer::copy_of(result.data.data(), result.data.size());
    }
    const Shape signature = list(source.shape_signature());
    if (signature.size() == result.shape.size() && rank_of(signature) <= limits::kRank) {
      for (size_t axis = 0; axis < signature.size(); ++axis) {
        if (signature[axis] < 0) result.dynamic_axes |= 1U << axis;
      }
    }
    if (source.sparsity())
      result.sparsity = std::make_shared<Sparsity>(sparsity(*known(source.sparsity())));

    drop_padding(result);

    TensorExtras extras;
    if (const auto* q = known(source.quantization())) {
      result.quantization = {list(q->scales()), list(q->zero_points()), q->axis(), list(q->min()),
                             list(q->max())};
      repair_old_quantization(result);
      extras.details = details(*q);
    }
    for (const auto* element : tables_of(source.variant_elements())) {
      extras.variant_elements.push_back(
          {list(element->shape()), static_cast<DataType>(element->type()), element->has_rank()});
    }
    if (extras.details.scheme != 0 || !extras.variant_elements.empty()) {
      result.extras = std::make_shared<TensorExtras>(std::move(extras));
    }
    return result;
  }

  // Stock reads as many bytes as the shape needs, and lets more follow.
  static void drop_padding(Tensor& tensor) {
    if (!tensor.is_constant() || tensor.sparsity || size_of(tensor.type) == 0) return;
    tensor.data =
        tensor.data.slice(0, std::min(tensor.data.size(), byte_count(tensor.type, tensor.shape)));
  }

  // Forms that released converters wrote and that stock accepts.
  static void repair_old_quantization(Tensor& tensor) {
    Quantization& q = tensor.quantization;
    if (q.scales.empty()) q.zero_points.clear();
    if (q.zero_points.size() == 1) q.zero_points.resize(q.scales.size(), int64_t{q.zero_points[0]});
    if (tensor.shape.size() == 1) q.axis = 0;
  }

  Options options(uint8_t tag, bool extended, const void* table) {
    if (tag == 0) return {};
    if (table) {  // the generated verifier skips tags that the schema does not declare
      require(
          verifier_.VerifyTableStart(static_cast<const uint8_t*>(table)) && verifier_.EndTable(),
          "an options table lies outside the file");
    }
    return {tag, extended, file_, table};
  }

  Node node(const fb::Operator& source) {
    spend(sizeof(Node) / kCopiesAllowed);
    const auto* codes = root_->operator_codes();
    require(codes && source.code_index() < codes->size(), "operator code {} is missing",
            source.code_index());
    const fb::OperatorCode& code = *known(codes->Get(source.code_index()));
    if (source.custom_options_format() != 0) unread_part_ = "the format of a custom op's options";
    if (source.options() && source.extended_options()) unread_part_ = "a second table of options";
    const auto extended_tag = static_cast<uint8_t>(source.extended_options_type());
    return {
        .op = static_cast<Op>(std::max<int32_t>(code.narrow_code(), code.code())),
        .inputs = list(source.inputs()),
        .outputs = list(source.outputs()),
        .options = extended_tag != 0 ? options(extended_tag, true, source.extended_options())
                                     : options(static_cast<uint8_t>(source.options_type()), false,
                                               source.options()),
        .custom_name = text(code.custom_name()),
        .custom_options =
            source.custom_options_offset() > 1
                ? outside(source.custom_options_offset(), source.custom_options_size())
                : view(source.custom_options()),
        .version = std::max(code.version(), 1),
        .intermediates = list(source.intermediates()),
        .mutated_inputs = list(source.mutated_inputs()),
        .debug_index = source.debug_index(),
    };
  }

  Subgraph subgraph(const fb::Subgraph& source) {
    Subgraph graph{.name = text(source.name()),
                   .inputs = list(source.inputs()),
                   .outputs = list(source.outputs()),
                   .debug_index = source.debug_index()};
    for (const auto* entry : tables_of(source.tensors())) graph.tensors.push_back(tensor(*entry));
    for (const auto* entry : tables_of(source.operators())) graph.nodes.push_back(node(*entry));
    mark_empty_constants(graph);
    mark_state_changes(graph);
    return graph;
  }

  static void mark_state_changes(Subgraph& graph) {
    const auto is_state = [&](TensorId id) {
      return id >= 0 && id < std::ssize(graph.tensors) && graph.tensors[id].is_variable;
    };
    for (Node& node : graph.nodes)
      node.may_change_state =
          runs_other_code(node.op) || std::ranges::any_of(node.inputs, is_state);
  }

  // A constant with no stored values looks like a tensor that nothing writes.
  static void mark_empty_constants(Subgraph& graph) {
    std::vector<bool> written(graph.tensors.size());
    const auto mark = [&](const std::vector<TensorId>& ids) {
      for (const TensorId id : ids) {
        if (id >= 0 && id < std::ssize(written)) written[id] = true;
      }
    };
    mark(graph.inputs);
    for (const Node& node : graph.nodes) mark(node.outputs);
    for (size_t id = 0; id < written.size(); ++id) {
      Tensor& tensor = graph.tensors[id];
      if (!written[id] && !tensor.is_constant() &&
          (tensor.sparsity || std::ranges::count(tensor.shape, 0) > 0)) {
        tensor.data = Buffer::copy_of(nullptr, 0);
      }
    }
  }

  Buffer file_;
  flatbuffers::Verifier verifier_;
  size_t budget_;
  const fb::Model* root_ = nullptr;
  size_t end_of_outside_ = 0;
  std::string unread_part_;
};

}  // namespace

bool has_tflite_identifier(const Buffer& file) {
  return file.size() >= 2 * sizeof(uint32_t) && fb::ModelBufferHasIdentifier(file.data());
}

Model read_tflite(const Buffer& file) {
  require(has_tflite_identifier(file),
          "this is not a .tflite file. Make one with `pare convert SOURCE -o OUT.tflite`");
  try {
    const bool aligned = is_aligned(file.data(), kWidestScalar);
    Model model = Reader(aligned ? file : Buffer::copy_of(file.data(), file.size())).read();
    validate(model);
    return model;
  } catch (const Error& error) {
    fail(
        "cannot read this .tflite file: {}. If it is truncated or damaged, export or download "
        "it again",
        error.what());
  }
}

Model load_tflite(const std::string& path) {
  return with_context(path, [&] { return read_tflite(read_file(path, SIZE_MAX)); });
}

}  // namespace pare
