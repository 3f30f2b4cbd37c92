#pragma once

#include <optional>

#include "runtime/model/model.h"
#include "schema/metadata_generated.h"

// The entry TFLITE_METADATA, from which apps learn what a model's inputs and outputs mean. Its
// graphs, inputs and outputs are in the order of the model's own.
namespace pare {

using StandardMetadata = standard::RootT;

// Fails if the entry is damaged.
StandardMetadata parse_metadata(const Buffer& entry);
// The same for a model. Nothing if it has no such entry.
std::optional<StandardMetadata> read_metadata(const Model& model);
// For commands that can do without it: a damaged entry gets a warning, and counts as none.
std::optional<StandardMetadata> usable_metadata(const Model& model);

// Leaves the bytes of an entry that says the same. Fails if that would lose a field from a newer
// version of the standard.
void store_metadata(Model& model, const StandardMetadata& metadata);
// Leaves the attached files.
void remove_metadata(Model& model);

// Of the main graph. Null if that one is not described.
standard::EndT* described_input(const StandardMetadata& metadata, size_t index);
standard::EndT* described_output(const StandardMetadata& metadata, size_t index);

standard::Kind kind_of(const standard::EndT& end);
// These are null if the end has none.
standard::NormalizationT* normalization_of(const standard::EndT& end);
standard::PictureT* picture_of(const standard::EndT& end);
standard::SoundT* sound_of(const standard::EndT& end);
// The first of its files that name classes. Any others are translations.
standard::FileT* class_file_of(const standard::EndT& end);

// Such as a PictureT, in place of any other content.
template <typename Kind>
void set_content(standard::EndT& end, Kind kind) {
  end.content = std::make_unique<standard::ContentT>();
  end.content->kind.Set(std::move(kind));
}

}  // namespace pare
