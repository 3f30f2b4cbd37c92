#include "converter/pipeline/pipeline.h"
#include "graph/edit.h"
#include "graph/metadata/standard.h"
#include "graph/ops.h"
#include "graph/signatures.h"
#include "graph/tflite/writer.h"
#include "runtime/base/file.h"
#include "runtime/base/log.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/data_flags.h"
#include "tools/commands/model_output.h"
#include "tools/report/metadata_report.h"
#include "training/data/class_names.h"
#include "training/data/described_inputs.h"
#include "training/data/described_outputs.h"
#include "training/data/plain_text.h"
#include "training/data/task_library.h"
#include "training/data/waveform_adapter.h"

namespace pare {
namespace {

struct TextFlag {
  const char* flag;
  std::string StandardMetadata::*field;
  const char* help;
};

constexpr auto kTextFlags =
    std::to_array<TextFlag>({{"--name", &StandardMetadata::name, "The model's name"},
                             {"--description", &StandardMetadata::description, "What it does"},
                             {"--model-version", &StandardMetadata::version, "Its version"},
                             {"--author", &StandardMetadata::author, "Who made it"},
                             {"--license", &StandardMetadata::license, "Its licence"}});

// The axis of the colours in [N,H,W,3] and [N,3,H,W].
std::optional<int> colour_axis(const Tensor& input) {
  if (input.shape.size() != 4 || !InputAdapter(input, {}).takes_colours()) return std::nullopt;
  return input.shape[3] == 3 ? 3 : 1;
}

// Puts a node in front that swaps red and blue.
void take_rgb(Model& model, Preprocessing& settings) {
  const std::vector<TensorId> ids = model.main().inputs;
  require(settings.bgr, "--to-rgb is for a model that takes BGR. If this one does, give --bgr too");
  require(ids.size() == 1 && entry_graphs(model).size() == 1 &&
              colour_axis(model.main().tensors[ids[0]]),
          "--to-rgb needs a model whose one input is [N,H,W,3] or [N,3,H,W]. Leave it out");
  edit(model, 0, [&](Builder& builder) {
    const Wire bgr(builder, ids[0]);
    const Wire rgb = builder.add_tensor(bgr.tensor());
    const Wire swapped = gather(rgb, ints(rgb, {2, 1, 0}), *colour_axis(bgr.tensor()));
    builder.annotate(swapped).quantization = bgr.tensor().quantization;
    builder.replace(bgr, swapped);
    builder.set_inputs({rgb});
  });
  settings.bgr = false;
  std::ranges::reverse(settings.mean);
  std::ranges::reverse(settings.std);
}

class MetadataCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare metadata model.tflite -o app.tflite --range=-1,1 --class-names names.txt");
    declare_model(flags, model_path_);
    flags.add("-o", output_path_, "The file to write. Without it, the metadata is printed")
        .shown_as("PATH")
        .writes(Product::kTflite);
    declare_json(flags, json_);
    flags.only_if({[this] { return !output_path_.empty(); }, "without -o, the file to write",
                   Condition::Otherwise::kRefuse},
                  [&] { declare_changes(flags); });
    declare_source(flags, source_, {&model_path_});
  }

  ExitCode run() override {
    Model model = load_model(model_path_, source_);
    if (output_path_.empty()) {
      const Json report = with_context(model_path_, [&] {
        with_remedy([&] { read_metadata(model); });
        return metadata_to_json(model);
      });
      json_ ? print_json(report) : print_metadata(report);
      return ExitCode::kDone;
    }
    with_context(model_path_, [&] { describe(model); });
    if (!names_path_.empty()) {
      with_context(names_path_, [&] {
        set_class_names(model, parse_class_names(read_file(names_path_, kMostClassNameBytes)),
                        named_output_);
      });
    }
    const Buffer file = with_context(model_path_, [&] { return write_tflite(model); });
    Json report = with_context(model_path_, [&] { return metadata_to_json(model); });
    write_model(output_path_, file);
    warn_of_task_library(model);
    report.update({{"file", output_path_}, {"bytes", file.size()}});
    json_ ? print_json(report) : print_metadata(report);
    if (!json_) print_line(fmt::format("wrote {}: {}", output_path_, format_bytes(file.size())));
    return ExitCode::kDone;
  }

 private:
  void declare_changes(Flags& flags) {
    flags.group("Outputs");
    flags.add("--class-names", names_path_, "A text file with a name on each line, from class 0")
        .shown_as("PATH");
    flags.add("--names-for", named_output_, "The output that they name, counted from 0")
        .shown_as("N")
        .within(0, INT32_MAX)
        .only_if({[this] { return !names_path_.empty(); }, "without --class-names",
                  Condition::Otherwise::kRefuse});
    flags.group("Inputs");
    declare_preprocessing(flags, given_);
    flags.add("--to-rgb", to_rgb_, "Change a model that takes BGR to take RGB, as apps give it");
    flags.group("The model");
    for (size_t i = 0; i < kTextFlags.size(); ++i) {
      const auto store = [this, i](const std::string& text) {
        require(composed(text).find(kUnknownLetter) == std::string::npos,
                "it is not UTF-8. Use a UTF-8 locale");
        texts_[i] = text;
      };
      flags.add_parsed(kTextFlags[i].flag, store, kTextFlags[i].help).shown_as("TEXT");
    }
    flags.add("--replace", replaces_, "First drop the standard metadata and the attached files");
    flags.group("Options");
  }

  static void with_remedy(const std::function<void()>& read) {
    try {
      read();
    } catch (const Error& error) {
      fail("{}. Get the file again, or write the metadata anew with -o and --replace",
           error.what());
    }
  }

  void describe(Model& model) const {
    if (replaces_) {
      remove_metadata(model);
      model.archive = {};
    }
    with_remedy([&] {
      complete_metadata(model);
      metadata_to_json(model);
    });
    Preprocessing settings = settings_for(model);
    if (to_rgb_) take_rgb(model, settings);
    describe_inputs(model, settings, /*overrules=*/true);
    settings.store_in(model);
    if (settings.crop.value_or(0) != 0)
      log_warning(
          "standard metadata cannot say --crop. Pare keeps to it, but an app must crop the "
          "photo itself: TFLite's Task library stretches all of it");
    StandardMetadata metadata = read_metadata(model).value();
    for (size_t i = 0; i < kTextFlags.size(); ++i) {
      if (texts_[i]) metadata.*kTextFlags[i].field = *texts_[i];
    }
    store_metadata(model, metadata);
  }

  // Fails for a flag that suits no input, and for a colour picture whose scaling is not known.
  Preprocessing settings_for(const Model& model) const {
    Preprocessing settings = given_.completed_from(model);
    settings.validate();
    const Subgraph& graph = model.main();
    bool has_picture = false;
    bool has_colours = false;
    bool has_waveform = false;
    for (const TensorId id : graph.inputs) {
      const Tensor& input = graph.tensors[id];
      has_waveform |= WaveformLayout::of(input).has_value();
      if (!could_be_picture(input, graph.inputs.size())) continue;
      const InputAdapter adapter(input, settings);
      has_picture = true;
      has_colours |= adapter.takes_colours();
      const bool is_photo = graph.inputs.size() == 1 && colour_axis(input);
      if (!settings.scales_pixels() && !is_photo) continue;
      with_context(fmt::format("a photo for input '{}'", input.name),
                   [&] { adapter.require_pixel_scale(); });
      if (settings.scales_pixels()) continue;
      const Preprocessing grid = scaling_of_grid(input);
      settings.mean = grid.mean;
      settings.std = grid.std;
    }
    require(has_picture || !(given_.scales_pixels() || given_.crop),
            "it takes no pictures. Leave out --range, --mean, --std and --crop");
    require(has_colours || !given_.bgr, "it takes no colour pictures. Leave out --bgr");
    require(has_waveform || !given_.sample_rate, "it takes no waveform. Leave out --sample-rate");
    return settings;
  }

  std::string model_path_;
  std::string output_path_;
  std::string names_path_;
  std::optional<int> named_output_;
  std::array<std::optional<std::string>, kTextFlags.size()> texts_;
  Preprocessing given_;
  SourceOptions source_;
  bool to_rgb_ = false;
  bool replaces_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_metadata_command() { return std::make_unique<MetadataCommand>(); }

}  // namespace pare
