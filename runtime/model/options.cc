#include "runtime/model/options.h"

#include <flatbuffers/minireflect.h>

#include <algorithm>

#include "runtime/base/error.h"

namespace pare {
namespace {

using flatbuffers::FieldIndexToOffset;
using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;
using flatbuffers::Table;
using flatbuffers::TypeCode;
using flatbuffers::TypeTable;
using flatbuffers::voffset_t;

// The declared fields of the table behind a union tag; none for a tag that the schema lacks.
const TypeTable& fields_of(uint8_t tag, bool extended) {
  static const TypeTable kNoFields{};
  const TypeTable& choices =
      *(extended ? fb::ExtendedOptionsTypeTable() : fb::BuiltinOptionsTypeTable());
  for (size_t i = 1; i < choices.num_elems; ++i) {
    if (choices.values[i] == tag) return *choices.type_refs[choices.type_codes[i].sequence_ref]();
  }
  return kNoFields;
}

std::optional<voffset_t> activation_field(const TypeTable& fields) {
  for (voffset_t i = 0; i < fields.num_elems; ++i) {
    if (std::string_view(fields.names[i]) == "activation") return FieldIndexToOffset(i);
  }
  return std::nullopt;
}

size_t scalar_size(TypeCode code) {
  return flatbuffers::InlineSize(static_cast<flatbuffers::ElementaryType>(code.base_type), nullptr);
}

// Copies a field's string or vector; gives a null offset for a scalar or an absent field.
Offset<void> copy_referenced(FlatBufferBuilder& builder, const Table& table, voffset_t field,
                             TypeCode code) {
  if (!table.CheckField(field)) return {};
  if (code.base_type == flatbuffers::ET_STRING) {
    return builder.CreateString(table.GetPointer<const flatbuffers::String*>(field)).Union();
  }
  if (!code.is_repeating) return {};
  const auto* items = table.GetPointer<const flatbuffers::Vector<uint8_t>*>(field);
  const auto copy_as = [&]<typename T>(T) {
    std::vector<T> values(items->size());
    copy_bytes(values.data(), items->Data(), values.size() * sizeof(T));
    return builder.CreateVector(values).Union();
  };
  const size_t width = scalar_size(code);
  if (width == 1) return copy_as(uint8_t{});
  return width == 4 ? copy_as(uint32_t{}) : copy_as(uint64_t{});
}

void copy_scalar(FlatBufferBuilder& builder, const Table& table, voffset_t field, size_t width) {
  const auto copy_as = [&]<typename T>(T zero) {
    builder.TrackField(field, builder.PushElement(table.GetField<T>(field, zero)));
  };
  if (width == 1) copy_as(uint8_t{});
  if (width == 4) copy_as(uint32_t{});
  if (width == 8) copy_as(uint64_t{});
}

Offset<void> copy_table(FlatBufferBuilder& builder, const Table& table, const TypeTable& fields,
                        std::optional<Activation> new_activation) {
  std::vector<Offset<void>> referenced;
  for (voffset_t i = 0; i < fields.num_elems; ++i) {
    referenced.push_back(
        copy_referenced(builder, table, FieldIndexToOffset(i), fields.type_codes[i]));
  }
  const auto start = builder.StartTable();
  for (voffset_t i = 0; i < fields.num_elems; ++i) {
    const voffset_t field = FieldIndexToOffset(i);
    if (new_activation && field == activation_field(fields)) {
      builder.AddElement<int8_t>(field, static_cast<int8_t>(*new_activation), 0);
    } else if (!referenced[i].IsNull()) {
      builder.AddOffset(field, referenced[i]);
    } else if (table.CheckField(field)) {
      copy_scalar(builder, table, field, scalar_size(fields.type_codes[i]));
    }
  }
  return {builder.EndTable(start)};
}

}  // namespace

std::optional<size_t> undeclared_field(const void* table, size_t declared) {
  constexpr size_t kHeaderSlots = 2;  // a vtable starts with its own size and the table's
  const auto& fields = *static_cast<const Table*>(table);
  const size_t slots = flatbuffers::ReadScalar<voffset_t>(fields.GetVTable()) / sizeof(voffset_t);
  for (size_t i = declared; i + kHeaderSlots < slots; ++i) {
    if (fields.CheckField(FieldIndexToOffset(static_cast<voffset_t>(i)))) return i;
  }
  return std::nullopt;
}

Options::Options(uint8_t tag, bool extended, Buffer storage, const void* table)
    : tag_(tag),
      extended_(extended),
      storage_(std::move(storage)),
      table_(table ? table : empty_table()) {}

const void* Options::empty_table() {
  static const Options kEmpty = [] {
    FlatBufferBuilder builder(kInitialBytes);
    return finish(0, builder, {builder.EndTable(builder.StartTable())});
  }();
  return kEmpty.table_;
}

Options Options::finish(uint8_t tag, FlatBufferBuilder& builder, Offset<void> table) {
  builder.Finish(table);
  const Buffer storage = Buffer::copy_of(builder.GetBufferPointer(), builder.GetSize());
  return {tag, false, storage, flatbuffers::GetRoot<Table>(storage.data())};
}

std::optional<Activation> Options::activation() const {
  const auto field = activation_field(fields_of(tag_, extended_));
  if (!field) return std::nullopt;
  return static_cast<Activation>(static_cast<const Table*>(table_)->GetField<int8_t>(*field, 0));
}

Options Options::with_activation(Activation activation) const {
  require(this->activation().has_value(), "this op cannot hold a fused activation");
  FlatBufferBuilder builder(kInitialBytes);
  const auto& table = *static_cast<const Table*>(table_);
  return finish(tag_, builder, copy_table(builder, table, fields_of(tag_, extended_), activation));
}

Offset<void> Options::write(FlatBufferBuilder& builder) const {
  if (tag_ == 0) return {};
  const auto& table = *static_cast<const Table*>(table_);
  const TypeTable& fields = fields_of(tag_, extended_);
  if (const auto field = undeclared_field(table_, fields.num_elems)) {
    fail(
        "field {} of options table {} is newer than Pare, and saving would lose it. Upgrade Pare, "
        "or export the model for an older runtime",
        *field, tag_);
  }
  return copy_table(builder, table, fields, std::nullopt);
}

std::string Options::bytes() const {
  if (tag_ == 0) return "";
  FlatBufferBuilder builder(kInitialBytes);
  builder.Finish(write(builder));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

std::string Options::to_string() const {
  if (tag_ == 0) return "";
  flatbuffers::ToStringVisitor visitor(" ");
  flatbuffers::IterateObject(static_cast<const uint8_t*>(table_), &fields_of(tag_, extended_),
                             &visitor);
  return visitor.s;
}

}  // namespace pare
