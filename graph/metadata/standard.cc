#include "graph/metadata/standard.h"

#include <algorithm>
#include <cstdio>

#include "runtime/base/log.h"

namespace pare {
namespace {

using flatbuffers::FieldIndexToOffset;
using flatbuffers::Table;
using flatbuffers::TypeTable;

constexpr const char* kEntryName = "TFLITE_METADATA";
// Large content is in attached files. The most in the entry itself is a detector's anchors.
constexpr size_t kMostBytes = 16 << 20;
// An input or an output takes about six.
constexpr flatbuffers::uoffset_t kMostTables = 8192;

// Goes over all fields of a verified entry.
class Survey {
 public:
  explicit Survey(const Buffer& entry) {
    visit(*flatbuffers::GetRoot<Table>(entry.data()), *standard::RootTypeTable());
  }

  bool has_unknown_fields() const { return has_unknown_fields_; }

 private:
  template <typename T>
  using List = flatbuffers::Vector<flatbuffers::Offset<T>>;

  // Tables may share a string, so a small entry can unpack to a huge one.
  void count(size_t bytes) {
    bytes_ += bytes;
    require(bytes_ <= kMostBytes, "its metadata unpacks to over {} MiB", kMostBytes >> 20);
  }

  void visit(const Table& table, const TypeTable& type) {
    has_unknown_fields_ |= undeclared_field(&table, type.num_elems).has_value();
    for (flatbuffers::voffset_t i = 0; i < type.num_elems; ++i) {
      const flatbuffers::TypeCode code = type.type_codes[i];
      const flatbuffers::voffset_t field = FieldIndexToOffset(i);
      if (!table.CheckField(field)) continue;
      if (code.base_type == flatbuffers::ET_SEQUENCE) {
        visit_tables(table, i, *type.type_refs[code.sequence_ref](), code.is_repeating);
      } else if (code.base_type == flatbuffers::ET_STRING && code.is_repeating) {
        for (const auto* text : *table.GetPointer<const List<flatbuffers::String>*>(field))
          count(sizeof(std::string) + text->size());
      } else if (code.base_type == flatbuffers::ET_STRING || code.is_repeating) {
        count(table.GetPointer<const flatbuffers::Vector<uint8_t>*>(field)->size());
      }
    }
  }

  void visit_tables(const Table& parent, flatbuffers::voffset_t index, const TypeTable& type,
                    bool is_list) {
    const flatbuffers::voffset_t field = FieldIndexToOffset(index);
    if (is_list) {
      for (const Table* item : *parent.GetPointer<const List<Table>*>(field)) visit(*item, type);
      return;
    }
    if (type.st != flatbuffers::ST_UNION)
      return visit(*parent.GetPointer<const Table*>(field), type);
    const auto tag = parent.GetField<uint8_t>(FieldIndexToOffset(index - 1), 0);
    has_unknown_fields_ |= tag >= type.num_elems;
    if (tag > 0 && tag < type.num_elems)
      visit(*parent.GetPointer<const Table*>(field),
            *type.type_refs[type.type_codes[tag].sequence_ref]());
  }

  size_t bytes_ = 0;
  bool has_unknown_fields_ = false;
};

// A copy, since a file need not align the entry.
Buffer verified(const Buffer& entry) {
  constexpr flatbuffers::uoffset_t kMostDepth = 16;
  constexpr size_t kHeaderBytes = 8;
  require(entry.size() <= kMostBytes, "its metadata has over {} MiB", kMostBytes >> 20);
  Buffer copy = Buffer::copy_of(entry.data(), entry.size());
  flatbuffers::Verifier verifier(copy.as<uint8_t>().data(), copy.size(), kMostDepth, kMostTables);
  require(copy.size() > kHeaderBytes && standard::VerifyRootBuffer(verifier),
          "its metadata '{}' is damaged, or in an unknown format", kEntryName);
  return copy;
}

// Some writers name a union's type and leave out its table, which then has the defaults.
template <typename Union>
void complete(Union& choice) {
  if (choice.value != nullptr) return;
  flatbuffers::FlatBufferBuilder empty;
  empty.Finish(standard::CreateFeatures(empty));
  choice.value =
      Union::UnPack(flatbuffers::GetRoot<Table>(empty.GetBufferPointer()), choice.type, nullptr);
}

void complete_unions(standard::GraphT& graph) {
  const auto complete_steps = [](const std::vector<std::unique_ptr<standard::StepT>>& steps) {
    for (const auto& step : steps) complete(step->action);
  };
  complete_steps(graph.input_steps);
  complete_steps(graph.output_steps);
  for (const auto* ends : {&graph.inputs, &graph.outputs}) {
    for (const auto& end : *ends) {
      complete_steps(end->steps);
      if (end->content) complete(end->content->kind);
    }
  }
}

std::string packed(const StandardMetadata& metadata) {
  flatbuffers::FlatBufferBuilder builder;
  standard::FinishRootBuffer(builder, standard::Root::Pack(builder, &metadata));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

// Of what Pare adds, groups came with version 1.2 of the standard, and sound with 1.3.
void raise_oldest_reader(StandardMetadata& metadata) {
  std::pair needed(1, 0);
  for (const auto& graph : metadata.graphs) {
    if (!graph->output_groups.empty()) needed = std::max(needed, {1, 2});
    for (const auto& input : graph->inputs) {
      if (sound_of(*input)) needed = {1, 3};
    }
  }
  std::pair<int, int> stated;
  std::sscanf(metadata.oldest_reader.c_str(), "%4d.%4d", &stated.first, &stated.second);
  if (stated < needed) metadata.oldest_reader = fmt::format("{}.{}.0", needed.first, needed.second);
}

standard::EndT* end_at(const std::vector<std::unique_ptr<standard::EndT>>& ends, size_t index) {
  return index < ends.size() ? ends[index].get() : nullptr;
}

}  // namespace

StandardMetadata parse_metadata(const Buffer& entry) {
  const Buffer bytes = verified(entry);
  const Survey within_limits(bytes);
  StandardMetadata metadata;
  standard::GetRoot(bytes.data())->UnPackTo(&metadata);
  for (const auto& graph : metadata.graphs) complete_unions(*graph);
  return metadata;
}

std::optional<StandardMetadata> read_metadata(const Model& model) {
  const Buffer* entry = model.find_metadata(kEntryName);
  if (entry == nullptr) return std::nullopt;
  return parse_metadata(*entry);
}

std::optional<StandardMetadata> usable_metadata(const Model& model) try {
  return read_metadata(model);
} catch (const Error& error) {
  log_warning("the model: {}, so it is not used. `pare metadata --replace` writes it anew",
              error.what());
  return std::nullopt;
}

void store_metadata(Model& model, const StandardMetadata& metadata) {
  if (const Buffer* entry = model.find_metadata(kEntryName)) {
    if (packed(parse_metadata(*entry)) == packed(metadata)) return;
    require(!Survey(verified(*entry)).has_unknown_fields(),
            "its metadata must change, and that would lose a field that is newer than Pare. "
            "Upgrade Pare, or write it anew with `pare metadata --replace`");
  }
  StandardMetadata marked = metadata;
  raise_oldest_reader(marked);
  model.set_metadata(kEntryName, Buffer::adopt(packed(marked)));
}

void remove_metadata(Model& model) {
  std::erase_if(model.metadata, [](const Metadata& entry) { return entry.name == kEntryName; });
}

standard::EndT* described_input(const StandardMetadata& metadata, size_t index) {
  return metadata.graphs.empty() ? nullptr : end_at(metadata.graphs[0]->inputs, index);
}

standard::EndT* described_output(const StandardMetadata& metadata, size_t index) {
  return metadata.graphs.empty() ? nullptr : end_at(metadata.graphs[0]->outputs, index);
}

standard::Kind kind_of(const standard::EndT& end) {
  return end.content ? end.content->kind.type : standard::Kind::NONE;
}

standard::NormalizationT* normalization_of(const standard::EndT& end) {
  for (const auto& step : end.steps) {
    if (standard::NormalizationT* found = step->action.AsNormalization()) return found;
  }
  return nullptr;
}

standard::PictureT* picture_of(const standard::EndT& end) {
  return end.content ? end.content->kind.AsPicture() : nullptr;
}

standard::SoundT* sound_of(const standard::EndT& end) {
  return end.content ? end.content->kind.AsSound() : nullptr;
}

standard::FileT* class_file_of(const standard::EndT& end) {
  for (const auto& file : end.files) {
    if (file->role == standard::FileRole::AxisNames || file->role == standard::FileRole::ValueNames)
      return file.get();
  }
  return nullptr;
}

}  // namespace pare
