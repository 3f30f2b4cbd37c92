#include <filesystem>

#include "converter/pipeline/pipeline.h"
#include "runtime/base/file.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/data_flags.h"
#include "tools/report/best_classes.h"
#include "tools/report/output.h"
#include "tools/report/placement.h"
#include "training/data/feed.h"
#include "training/data/npy.h"
#include "training/data/waveform_adapter.h"

namespace pare {
namespace {

std::vector<Array> unstacked(const Array& calls) {
  require(!calls.shape.empty() && calls.size() > 0,
          "with --sequence its first axis counts the calls, and it holds none");
  const size_t bytes = calls.data.size() / calls.shape[0];
  std::vector<Array> parts;
  for (int32_t i = 0; i < calls.shape[0]; ++i)
    parts.push_back({calls.type, Shape(calls.shape.begin() + 1, calls.shape.end()),
                     calls.data.slice(i * bytes, bytes)});
  return parts;
}

Array stacked(const std::vector<Array>& parts) {
  Shape shape = parts[0].shape;
  shape.insert(shape.begin(), to_dimension(std::ssize(parts)));
  AlignedBytes bytes(byte_count(parts[0].type, shape));
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].shape != parts[0].shape)
      fail(
          "an output has the shape {} in one call and {} in another, so --sequence cannot stack "
          "them. Use the runtime's API",
          to_string(parts[0].shape), to_string(parts[i].shape));
    copy_bytes(bytes.data() + i * parts[i].data.size(), parts[i].data.data(), parts[i].data.size());
  }
  return Array{parts[0].type, shape, std::move(bytes).freeze()}.self_contained();
}

// Each output of all calls, along a new first axis.
std::vector<Array> stream(Interpreter& interpreter, const std::vector<std::vector<Array>>& calls) {
  std::vector<std::vector<Array>> results(interpreter.outputs().size());
  for (size_t call = 0; call < calls.size(); ++call) {
    const std::vector<Array> outputs = with_context([&] { return fmt::format("call {}", call); },
                                                    [&] { return interpreter.run(calls[call]); });
    for (size_t i = 0; i < outputs.size(); ++i) results[i].push_back(outputs[i]);
  }
  std::vector<Array> outputs;
  std::ranges::transform(results, std::back_inserter(outputs), stacked);
  return outputs;
}

class Run final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare run model.tflite in0.npy -o results\n  pare run model.tflite photo.jpg");
    declare_model(flags, model_path_);
    flags
        .add("INPUTS", input_paths_,
             "An .npy, image or WAV file for each of the model's inputs, in order")
        .shown_as("");
    flags
        .add("-o", folder_,
             "The folder for out0.npy, out1.npy, ... Without it, the best classes are printed")
        .shown_as("PATH")
        .writes(Product::kArrays);
    flags.add("--top", most_classes_, "How many classes to print")
        .shown_as("N")
        .within(1, INT32_MAX)
        .only_if({[this] { return folder_.empty(); }, "with -o"});
    flags
        .add("--sequence", sequence_,
             "Each input's first axis counts calls, which carry their state on")
        .only_if(
            {[this] { return !folder_.empty(); }, "without -o", Condition::Otherwise::kRefuse});
    backend_.declare(flags);
    declare_json(flags, json_);
    flags.group("For photos and WAV files");
    declare_preprocessing(flags, given_);
    declare_source_to_run(flags, source_, {&model_path_});
  }

  ExitCode run() override {
    try {
      const ExitCode code = run_model();
      remove_stale_outputs();
      return code;
    } catch (...) {
      remove_stale_outputs();
      throw;
    }
  }

 private:
  // An earlier run's outputs would be taken for this one's, unless they are its inputs.
  void remove_stale_outputs() const {
    for (const std::string& file : numbered_arrays(folder_, "out")) {
      const auto is_this = [&](const std::string& path) { return is_same_file(path, file); };
      if (std::ranges::any_of(written_, is_this) || std::ranges::any_of(input_paths_, is_this))
        continue;
      std::error_code error;
      std::filesystem::remove(file, error);
      require(!error, "{}: cannot remove this earlier output: {}. Choose another folder", file,
              error.message());
    }
  }

  ExitCode run_model() {
    const Model model = load_model_to_run(model_path_, source_);
    const Subgraph& graph = model.main();
    require(input_paths_.size() == graph.inputs.size(),
            "{}: the model takes {} input(s), but {} given. `pare inspect` lists them", model_path_,
            graph.inputs.size(),
            input_paths_.size() == 1 ? "1 was" : fmt::format("{} were", input_paths_.size()));
    std::vector<std::vector<Array>> calls;
    for (size_t i = 0; i < input_paths_.size(); ++i) {
      const Tensor& input = graph.tensors[graph.inputs[i]];
      with_context(input_paths_[i], [&] {
        const Array stored = read_input(model, i);
        require_within_grid(stored, input);
        const std::vector<Array> parts = sequence_ ? unstacked(stored) : std::vector{stored};
        require(i == 0 || parts.size() == calls.size(),
                "it holds {} calls, and the first input {}. Give each input as many", parts.size(),
                calls.size());
        calls.resize(parts.size());
        for (size_t call = 0; call < parts.size(); ++call)
          calls[call].push_back(fit_to_input(parts[call], input));
      });
    }
    require_flags_used();
    require(!calls.empty() || !sequence_,
            "{}: --sequence needs an input to count the calls. Leave it out", model_path_);
    if (calls.empty()) calls.emplace_back();
    Interpreter interpreter = with_context(
        model_path_, [&] { return make_interpreter(model, backend_.choice, shapes_of(calls[0])); });
    const Placement placement = Placement::of(interpreter, backend_.choice.name);
    if (!placement.report(backend_.strict)) return ExitCode::kCheckFailed;
    const std::vector<Array> outputs = with_context(model_path_, [&] {
      return sequence_ ? stream(interpreter, calls) : interpreter.run(calls[0]);
    });
    folder_.empty() ? print_classes(model, outputs, placement) : save(graph, outputs, placement);
    return ExitCode::kDone;
  }

  // A photo or a recording is prepared as one of --data is.
  Array read_input(const Model& model, size_t index) {
    const Buffer file = map_file(input_paths_[index]);
    if (!is_image(file) && !is_wav(file)) {
      require(NpyFile::is_npy(file) || input_paths_[index].ends_with(".npy") ||
                  input_paths_[index].ends_with(".npz"),
              "this is not an .npy, JPEG, PNG, BMP or WAV file. Save it as one of these");
      return NpyFile(file).all();
    }
    require(!sequence_, "--sequence takes only .npy files. Leave it out");
    const InputAdapter adapter(model.main().tensors[model.main().inputs[index]],
                               given_.completed_from(model, index));
    adapter.preprocessing().validate();
    if (is_wav(file)) {
      has_sound_ = true;
      const Sound sound = decode_wav(file);
      return WaveformAdapter(model, index, adapter, sound).from_sound(sound);
    }
    has_photo_ = true;
    has_colours_ |= adapter.takes_colours();
    if (adapter.takes_pictures()) adapter.require_pixel_scale();
    return adapter.from_image(decode_image(file));
  }

  void require_flags_used() const {
    require(has_photo_ || !(given_.scales_pixels() || given_.crop),
            "none of the inputs is a photo. Leave out --range, --mean, --std and --crop");
    require(has_colours_ || !given_.bgr, "none of the inputs is a colour photo. Leave out --bgr");
    require(has_sound_ || !given_.sample_rate,
            "none of the inputs is a WAV file. Leave out --sample-rate");
  }

  void print_classes(const Model& model, const std::vector<Array>& outputs,
                     const Placement& placement) const {
    const BestClasses best = with_context(model_path_, [&] {
      return BestClasses(model, outputs, most_classes_, has_photo_ || has_sound_);
    });
    Json json = {{"classes", best.to_json()}};
    placement.add_to(json);
    json_ ? print_json(json) : best.print();
  }

  void save(const Subgraph& graph, const std::vector<Array>& outputs, const Placement& placement) {
    make_folder(folder_);
    Table table({"file", "output", "type", "shape"});
    Json list = Json::array();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string path = std::filesystem::path(folder_) / fmt::format("out{}.npy", i);
      const std::string& name = graph.tensors[graph.outputs[i]].name;
      save_npy(outputs[i], path);
      written_.push_back(path);
      table.add_row({path, name, name_of(outputs[i].type), to_string(outputs[i].shape)});
      list.push_back({{"file", path},
                      {"name", name},
                      {"type", name_of(outputs[i].type)},
                      {"shape", outputs[i].shape}});
    }
    Json json = {{"outputs", list}};
    placement.add_to(json);
    json_ ? print_json(json) : table.print();
  }

  std::string model_path_;
  std::vector<std::string> input_paths_;
  std::string folder_;
  std::vector<std::string> written_;
  SourceOptions source_;
  BackendFlags backend_;
  Preprocessing given_;
  int most_classes_ = 5;
  // What the inputs have turned out to be.
  bool has_photo_ = false;
  bool has_colours_ = false;
  bool has_sound_ = false;
  bool sequence_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<Run>(); }

}  // namespace pare
