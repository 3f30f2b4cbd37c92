#pragma once

#include <string>
#include <vector>

#include "runtime/base/buffer.h"
#include "schema/meta_graph.pb.h"

namespace pare {

// A TensorFlow model as it is on disk.
struct Source {
  // A plain GraphDef has only `graph_def` set.
  tf::MetaGraphDef meta;
  // Where its variables should be if the user does not say: a checkpoint's prefix or folder.
  std::string checkpoint;
  // The folder with its other files, such as vocabularies.
  std::string assets;
};

// A binary or text GraphDef, .meta file or saved_model.pb, told apart by content, or a folder that
// holds a SavedModel or a checkpoint. Files of other kinds get a message that says what to do.
Source load_source(const std::string& path, const std::vector<std::string>& tags);

// The same for bytes. `is_mapped` lets the pages of a mapped file go as they are parsed.
Source parse_source(const Buffer& file, const std::vector<std::string>& tags,
                    bool is_mapped = false);

// Protobuf's text format, with or without a byte order mark. Fields that the schema lacks are
// skipped.
void parse_text(std::string_view text, google::protobuf::Message& message);

}  // namespace pare
