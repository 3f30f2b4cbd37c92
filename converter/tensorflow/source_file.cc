#include "converter/tensorflow/source_file.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <filesystem>

#include "converter/tensorflow/checkpoint.h"
#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/sorted_table.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

namespace fs = std::filesystem;
namespace pb = google::protobuf;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

class FirstProblem final : public pb::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
  }
  // An unknown field is harmless, unless it is a typing error in a message that decides values.
  void AddWarning(int line, int column, const std::string& message) override {
    if (mentions(message, "NodeDef AttrValue AttrEntry GraphDef\" tf.Tensor\" TensorShape") &&
        !mentions(message, "experimental_ debug_info MetaGraphDef")) {
      AddError(line, column, message);
    }
  }
  std::string text;
};

// Hands the parser a mapped file piece by piece, and lets go of the pieces behind it.
class ReleasingStream final : public pb::io::CopyingInputStream {
 public:
  ReleasingStream(Buffer file, bool is_mapped) : file_(std::move(file)), is_mapped_(is_mapped) {}
  int Read(void* target, int size) override {
    const Buffer piece = file_.slice(position_, std::min<size_t>(size, file_.size() - position_));
    copy_bytes(target, piece.data(), piece.size());
    if (is_mapped_) release_pages(piece);
    position_ += piece.size();
    return static_cast<int>(piece.size());
  }

 private:
  Buffer file_;
  bool is_mapped_;
  size_t position_ = 0;
};

bool parse_binary(const Buffer& file, bool is_mapped, pb::Message& message) {
  constexpr int kPieceBytes = 1 << 18;
  const pb::LogSilencer quiet;
  ReleasingStream source(file, is_mapped);
  pb::io::CopyingInputStreamAdaptor stream(&source, kPieceBytes);
  return message.ParseFromZeroCopyStream(&stream);
}

bool is_text(std::string_view bytes) {
  constexpr size_t kExamined = 4096;
  return std::ranges::none_of(bytes.substr(0, kExamined), [](unsigned char c) {
    return c < ' ' && c != '\n' && c != '\r' && c != '\t';
  });
}

std::string_view first_word(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  for (text = trim(text); text.starts_with('#');)
    text = trim(text.substr(std::min(text.find('\n'), text.size())));
  return text.substr(0, text.find_first_of(" \t\r\n:{<"));
}

void refuse_other_formats(const Buffer& file) {
  const std::string_view bytes = file.text();
  require(!bytes.starts_with("\x89HDF") && !bytes.starts_with("PK\x03\x04"),
          "this is a Keras file or a zip archive, and holds no TensorFlow graph. `pare convert` "
          "takes Keras files as they are");
  require(!bytes.starts_with("\x1f\x8b"), "this is a gzip archive. Unpack it first");
  require(!bytes.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model. Run `git lfs pull` to fetch the real file");
  require(!bytes.starts_with("\x93NUMPY"),
          "this is a NumPy array, not a model. Check the order of the arguments");
  require(!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff"),
          "this is UTF-16 text. Save it as UTF-8");
  require(bytes.size() < 8 || bytes.substr(4, 4) != "TFL3",
          "this is a .tflite file already. Name the TensorFlow model that it came from");
  require(!is_sorted_table(file) && first_word(bytes) != "model_checkpoint_path",
          "this is part of a checkpoint, which holds values but no graph. Name the .meta file or a "
          "GraphDef, and pass this with --checkpoint");
  require(bytes.size() <= limits::kModelBytes,
          "the file is over protobuf's limit of 2 GiB. Keep the weights in a checkpoint");
}

// A SavedModel and an ONNX model both start with a version in field 1. ONNX's is 3 or more.
bool is_onnx(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == '\x08' && bytes[1] >= 3;
}

bool has_nodes(const tf::GraphDef& graph) {
  return graph.node_size() > 0 && std::ranges::none_of(graph.node(), [](const tf::NodeDef& node) {
           return node.name().empty() || node.op().empty() || !is_text(node.op());
         });
}

std::vector<std::string> tags_of(const tf::MetaGraphDef& meta) {
  return {meta.meta_info_def().tags().begin(), meta.meta_info_def().tags().end()};
}

// An empty word, which is how the user asks for the graph without tags, is no tag.
bool has_tags(const tf::MetaGraphDef& meta, std::vector<std::string> wanted) {
  std::erase(wanted, "");
  return std::ranges::is_permutation(tags_of(meta), wanted);
}

tf::MetaGraphDef choose_by_tags(tf::SavedModel& saved, const std::vector<std::string>& wanted) {
  auto& graphs = *saved.mutable_meta_graphs();
  if (wanted.empty() && graphs.size() == 1) return std::move(graphs[0]);
  // TF1 Hub modules give their inference graph no tags.
  using Choices = std::vector<std::vector<std::string>>;
  for (const auto& tags : wanted.empty() ? Choices{{"serve"}, {}} : Choices{wanted}) {
    for (tf::MetaGraphDef& meta : graphs) {
      if (has_tags(meta, tags)) return std::move(meta);
    }
  }
  std::vector<std::string> offered;
  for (const tf::MetaGraphDef& meta : graphs)
    offered.push_back(tags_of(meta).empty() ? "\"\"" : join(tags_of(meta), ","));
  fail("it has no graph with the tags '{}'. Pass --tags with one of: {}",
       wanted.empty() ? "serve" : join(wanted, ","), join(offered, "; "));
}

std::string model_file_in(const fs::path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  if (const auto prefix = find_checkpoint(folder); prefix && fs::exists(*prefix + ".meta"))
    return *prefix + ".meta";
  fail(
      "this folder holds neither a saved_model.pb nor a checkpoint with a .meta file. Name the "
      "model's file");
}

}  // namespace

void parse_text(std::string_view text, pb::Message& message) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  FirstProblem problem;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&problem);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(limits::kNesting);
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  const bool parsed = parser.Parse(&stream, &message);
  require(parsed && problem.text.empty(), "{} Mend the text, or export the file again",
          problem.text);
}

Source parse_source(const Buffer& file, const std::vector<std::string>& tags, bool is_mapped) {
  refuse_other_formats(file);
  require(
      !is_onnx(file.text()),
      "this looks like an ONNX model. Convert it to a SavedModel first, for example with onnx2tf");
  const std::string_view word = is_text(file.text()) ? first_word(file.text()) : "";
  // Text is told apart by its first field, and binary by which message it parses as.
  const auto parse_as = [&](pb::Message& message, std::string_view first_fields) {
    if (word.empty()) return parse_binary(file, is_mapped, message);
    if (is_one_of(word, first_fields)) parse_text(file.text(), message);
    return is_one_of(word, first_fields);
  };
  Source source;
  tf::GraphDef& graph = *source.meta.mutable_graph_def();
  const bool is_graph = !file.text().starts_with('\x08') &&
                        parse_as(graph, "node library versions version") && has_nodes(graph);
  if (is_graph ||
      (parse_as(source.meta, "meta_info_def graph_def") && has_nodes(source.meta.graph_def()))) {
    require(tags.empty() || has_tags(source.meta, tags),
            "--tags chooses among the graphs of a SavedModel, and this is not one. Leave it out");
    return source;
  }
  if (tf::SavedModel saved; parse_as(saved, "saved_model_schema_version meta_graphs") &&
                            saved.meta_graphs_size() > 0 &&
                            has_nodes(saved.meta_graphs(0).graph_def())) {
    return {choose_by_tags(saved, tags), "variables/variables"};
  }
  fail(
      "this is not a GraphDef, a .meta file, a SavedModel or a .tflite file, or it is truncated. "
      "Check the path, or export or download it again");
}

Source load_source(const std::string& path, const std::vector<std::string>& tags) {
  std::error_code ignored;
  fs::path file = fs::is_directory(path, ignored) ? model_file_in(path) : path;
  if (!fs::exists(file, ignored) && fs::exists(path + ".meta", ignored))
    file += ".meta";  // a checkpoint's prefix
  Source source = parse_source(map_file(file), tags, true);
  source.assets = file.parent_path() / "assets";
  if (!source.checkpoint.empty()) {
    source.checkpoint = file.parent_path() / source.checkpoint;
  } else if (file.extension() == ".meta") {
    source.checkpoint = file.replace_extension();
  }
  return source;
}

}  // namespace pare
