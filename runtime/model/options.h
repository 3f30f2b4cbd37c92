#pragma once

#include <optional>
#include <string>

#include "runtime/base/buffer.h"
#include "schema/options_generated.h"

namespace pare {

using fb::Activation;
using fb::Padding;

// The number of a field that a verified table holds beyond the first `declared`, if there is one.
std::optional<size_t> undeclared_field(const void* table, size_t declared);

// A node's options, kept as the flatbuffer table that a file holds and read through the generated
// accessors, so that no op needs a parser or a writer of its own.
class Options {
 public:
  Options() = default;
  // `table` is verified and lies inside `storage`. `extended` selects the second options union.
  Options(uint8_t tag, bool extended, Buffer storage, const void* table);

  // For example Options::make(fb::CreateSoftmaxOptions, 1.0F). Every field must be given.
  template <typename Table, typename... Fields>
  static Options make(flatbuffers::Offset<Table> (*create)(flatbuffers::FlatBufferBuilder&,
                                                           Fields...),
                      std::type_identity_t<Fields>... fields) {
    flatbuffers::FlatBufferBuilder builder(kInitialBytes);
    return finish(tag_of<Table>(), builder, create(builder, fields...).Union());
  }

  // A table of defaults if the options are absent or of another kind.
  template <typename Table>
  const Table& as() const {
    return *static_cast<const Table*>(is<Table>() ? table_ : empty_table());
  }
  template <typename Table>
  bool is() const {
    constexpr auto kExtendedTag =
        static_cast<uint8_t>(fb::ExtendedOptionsTraits<Table>::enum_value);
    if constexpr (kExtendedTag != 0) return extended_ && tag_ == kExtendedTag;
    return !extended_ && tag_ == tag_of<Table>();
  }

  uint8_t tag() const { return tag_; }
  bool extended() const { return extended_; }

  // Nothing if this kind of table has no fused activation.
  std::optional<Activation> activation() const;
  Options with_activation(Activation activation) const;

  // Fails if the table holds a field that the schema does not declare, which would be lost.
  flatbuffers::Offset<void> write(flatbuffers::FlatBufferBuilder& builder) const;
  // Equal only for options that are equal.
  std::string bytes() const;
  // The stored fields, such as "{ stride_w: 2, activation: RELU }".
  std::string to_string() const;

 private:
  static constexpr size_t kInitialBytes = 64;

  template <typename Table>
  static constexpr uint8_t tag_of() {
    return static_cast<uint8_t>(fb::BuiltinOptionsTraits<Table>::enum_value);
  }
  static const void* empty_table();
  static Options finish(uint8_t tag, flatbuffers::FlatBufferBuilder& builder,
                        flatbuffers::Offset<void> table);

  uint8_t tag_ = 0;
  bool extended_ = false;
  Buffer storage_;
  const void* table_ = nullptr;
};

}  // namespace pare
