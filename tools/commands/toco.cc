// The command lines of TOCO, in C++ and in Python, and of tflite_convert.
#include <fmt/format.h>

#include <cmath>

#include "converter/pipeline/pipeline.h"
#include "graph/edit.h"
#include "graph/metadata/ends.h"
#include "graph/ops.h"
#include "graph/signatures.h"
#include "graph/tflite/writer.h"
#include "quantizer/quantize.h"
#include "runtime/base/file.h"
#include "runtime/base/log.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/legacy_flags.h"
#include "tools/commands/model_output.h"
#include "tools/report/graphviz.h"
#include "tools/report/output.h"

namespace pare {
namespace {

std::vector<LegacyFlag> toco_flags() {
  using enum Treatment;
  return {
      {"graph_def_file input_file saved_model_dir savedmodel_directory keras_model_file"},
      {"saved_model_tag_set savedmodel_tagset"},
      {"saved_model_signature_key"},
      {"input_format"},
      {"output_file"},
      {"output_format"},
      {"dump_graphviz_dir dump_graphviz"},
      {"input_arrays input_array"},
      {"input_shapes input_shape"},
      {"batch_size"},
      {"variable_batch"},
      {"output_arrays output_array"},
      {"inference_type"},
      {"inference_input_type input_type input_types input_data_type input_data_types"},
      {"mean_values mean_value"},
      {"std_dev_values std_values std_value"},
      {"default_ranges_min"},
      {"default_ranges_max"},
      {"post_training_quantize quantize_weights"},
      {"quantize_to_float16"},
      {"allow_custom_ops"},
      {"target_ops"},
      {"enable_v1_converter experimental_new_converter experimental_new_quantizer "
       "drop_control_dependency allow_dynamic_tensors "
       "allow_nonascii_arrays debug_disable_recurrent_cell_fusion split_tflite_lstm_inputs "
       "custom_opdefs",
       kNeedless},
      {"reorder_across_fake_quant propagate_fake_quant_num_bits change_concat_input_ranges "
       "allow_nudging_weights_to_use_fast_gemm_kernel",
       kIgnored, "Pare settles ranges by its own rules"},
      {"dump_graphviz_video conversion_summary_dir model_checks", kIgnored,
       "use `pare inspect` and `pare verify` to examine the result"},
      {"dedupe_array_min_size_bytes unfold_batchmatmul accumulation_type allow_bfloat16 "
       "allow_nonexistent_arrays",
       kIgnored, "Pare has no such setting"},
      {"enable_select_tf_ops experimental_select_user_tf_ops", kIgnored,
       "Pare writes builtin ops only, and names any op that it cannot express in them"},
      {"force_select_tf_ops", kRefused, "Pare writes builtin ops only"},
      {"drop_fake_quant", kRefused,
       "dropping FakeQuant nodes changes the numbers. Export the graph without them"},
      {"default_int16_ranges_min default_int16_ranges_max", kRefused,
       "Pare has no 16-bit activations"},
      {"rnn_states", kRefused,
       "name each state in both --input_arrays and --output_arrays, and pass it back yourself"},
      {"arrays_extra_info_file model_flags_file", kRefused,
       "give those settings as flags, or calibrate ranges with `pare quantize --data`"},
  };
}

// Lets a float model take quantized inputs.
void dequantize_inputs(Model& model, DataType type, const std::map<size_t, Grid>& grids) {
  const Model source = model;
  const std::vector<TensorId> ids = model.main().inputs;
  edit(model, 0, [&](Builder& builder) {
    Wires inputs;
    for (const TensorId id : ids) {
      const Wire real = inputs.emplace_back(builder, id);
      if (real.type() != DataType::kFloat32) continue;
      inputs.back() = builder.add_input(real.tensor().name, type, real.shape());
      builder.annotate(inputs.back()).quantization = grids.at(inputs.size() - 1).as(type);
      builder.replace(real, unary(Op::DEQUANTIZE, inputs.back()));
    }
    builder.set_inputs(inputs);
  });
  mend_value_bounds(model, source);
}

class Toco final : public LegacyCommand {
 public:
  explicit Toco(const std::string& name)
      : LegacyCommand(
            toco_flags(),
            fmt::format(
                "pare {} --graph_def_file=frozen.pb --output_file=model.tflite \\\n"
                "    --input_arrays=input --input_shapes=1,224,224,3 --output_arrays=softmax",
                name)) {}

  ExitCode run() override {
    const std::string path = required("graph_def_file");
    const std::string format = choice("output_format", {"TFLITE", "GRAPHVIZ_DOT"});
    const Product product = format == "TFLITE" ? Product::kTflite : Product::kGraphviz;
    CommandFiles{{path}, {{"--output_file", required("output_file"), product}}}.require_safe();
    choice("input_format", {"TENSORFLOW_GRAPHDEF", "TFLITE"});
    const Model converted = load_model(path, source_options());
    if (is_tflite_file(path)) require_same_ends(converted);
    const Model model = with_context(path, [&] { return quantized(converted); });
    if (const std::string folder = text("dump_graphviz_dir"); !folder.empty()) {
      make_folder(folder);
      write_file(folder + "/toco_AT_IMPORT.dot",
                 {to_graphviz(load_model(path, source_options(), Rewrites::kNone))});
      write_file(folder + "/toco_AFTER_TRANSFORMATIONS.dot", {to_graphviz(model)});
    }
    const Buffer bytes =
        format == "TFLITE" ? write_tflite(model) : Buffer::adopt(to_graphviz(model));
    format == "TFLITE" ? write_model(text("output_file"), bytes)
                       : write_file(text("output_file"), {bytes.text()});
    print_line(fmt::format("wrote {}: {}", text("output_file"), format_bytes(bytes.size())));
    return ExitCode::kDone;
  }

 private:
  // The first choice is the default. A list must repeat one value.
  std::string choice(const std::string& name, const std::vector<std::string>& choices) const {
    const std::vector<std::string> values = list(name);
    if (values.empty()) return choices[0];
    require(std::ranges::count(choices, values[0]) > 0 &&
                std::ranges::count(values, values[0]) == std::ssize(values),
            "--{}={} cannot be honoured. Choose one of {}", name, text(name),
            fmt::join(choices, ", "));
    return values[0];
  }

  DataType type_of(const std::string& name, DataType fallback) const {
    if (text(name).empty()) return fallback;
    const std::string type =
        choice(name, {"FLOAT", "QUANTIZED_UINT8", "UINT8", "QUANTIZED_INT8", "INT8"});
    return type == "FLOAT"           ? DataType::kFloat32
           : type.ends_with("UINT8") ? DataType::kUInt8
                                     : DataType::kInt8;
  }

  SourceOptions source_options() const {
    SourceOptions options{.outputs = list("output_arrays"),
                          .signature = text("saved_model_signature_key"),
                          .tags = list("saved_model_tag_set"),
                          .allow_custom_ops = is_on("allow_custom_ops")};
    const std::vector<std::string> shapes = list("input_shapes", ':');
    for (const std::string& name : list("input_arrays")) options.inputs.push_back({name});
    require(shapes.empty() || shapes.size() == options.inputs.size(),
            "--input_shapes needs one shape for each of --input_arrays, with colons between them");
    for (size_t i = 0; i < shapes.size(); ++i)
      options.inputs[i].shape =
          with_context("--input_shapes", [&] { return parse_shape(shapes[i]); });
    if (const Shape batch =
            with_context("--batch_size", [&] { return parse_shape(text("batch_size")); });
        !batch.empty())
      options.batch = batch[0];
    if (is_on("variable_batch")) options.batch = kDynamic;
    return options;
  }

  // A .tflite file cannot be cut or resized, so these flags may only repeat what it has.
  void require_same_ends(const Model& model) const {
    const Subgraph& graph = model.main();
    const SourceOptions options = source_options();
    const auto names = [&](const std::vector<TensorId>& ids) {
      std::vector<std::string> all;
      for (const TensorId id : ids) all.push_back(graph.tensors[id].name);
      return all;
    };
    const auto require_same = [&](const std::string& flag, bool is_same) {
      require(text(flag).empty() || is_same,
              "--{} cannot change a .tflite file. Convert its TensorFlow source", flag);
    };
    require_same("input_arrays", list("input_arrays") == names(graph.inputs));
    require_same("output_arrays", list("output_arrays") == names(graph.outputs));
    require_same("input_shapes", std::ranges::equal(options.inputs, graph.inputs,
                                                    [&](const InputSpec& input, TensorId id) {
                                                      return input.shape == graph.tensors[id].shape;
                                                    }));
    for (const char* flag : {"batch_size", "variable_batch", "saved_model_tag_set"})
      require_same(flag, false);
  }

  // real = (stored - mean) / std
  std::map<size_t, Grid> input_grids(size_t inputs, DataType type) const {
    const std::vector<double> means = numbers("mean_values");
    const std::vector<double> deviations = numbers("std_dev_values");
    require(!means.empty() || !deviations.empty(),
            "a quantized input needs --mean_values and --std_dev_values, which say what its stored "
            "values stand for: 128 and 127.5 for -1 to 1, or 0 and 1 for the values themselves");
    require(means.size() == inputs && deviations.size() == inputs,
            "--mean_values and --std_dev_values each need one value for each of the {} input(s)",
            inputs);
    std::map<size_t, Grid> grids;
    for (size_t i = 0; i < inputs; ++i) {
      const double zero_point = std::round(means[i]) - range_of(type).min;
      require(deviations[i] > 0 && zero_point >= 0 && zero_point <= Grid::kSteps,
              "a mean must be a value that {} can hold, and a std must be positive", name_of(type));
      grids[i] = {static_cast<float>(1 / deviations[i]), static_cast<int32_t>(zero_point)};
    }
    return grids;
  }

  Model quantized(Model model) const {
    const std::vector<std::string> op_sets = list("target_ops");
    if (std::ranges::count(op_sets, "SELECT_TF_OPS") > 0)
      log_warning("SELECT_TF_OPS is ignored: Pare writes builtin ops only");
    const bool wants_int8 = std::ranges::count(op_sets, "TFLITE_BUILTINS_INT8") > 0;
    const DataType type =
        type_of("inference_type", wants_int8 ? DataType::kInt8 : DataType::kFloat32);
    const DataType input_type = type_of("inference_input_type", type);
    const std::vector<double> lows = numbers("default_ranges_min");
    const std::vector<double> highs = numbers("default_ranges_max");
    require(
        lows.size() == highs.size() && (lows.empty() || lows[0] < highs[0]),
        "--default_ranges_min and --default_ranges_max go together, the first below the second");

    QuantizeOptions options{.input_type = input_type, .threads = available_cores()};
    const bool has_means = !text("mean_values").empty() || !text("std_dev_values").empty();
    if (input_type == DataType::kFloat32 && has_means)
      log_warning("--mean_values and --std_dev_values have no effect on float inputs");
    if (type == DataType::kFloat32 && !lows.empty())
      log_warning("--default_ranges_min and --default_ranges_max have no effect on a float model");
    if (type != DataType::kFloat32 &&
        (is_on("quantize_to_float16") || is_on("post_training_quantize")))
      log_warning(
          "--post_training_quantize and --quantize_to_float16 have no effect on an 8-bit model");
    if (input_type != DataType::kFloat32)
      options.input_grids = input_grids(model.main().inputs.size(), input_type);
    if (type != DataType::kFloat32) {
      options.scheme = type == DataType::kUInt8 ? Scheme::kUInt8 : Scheme::kInt8;
      if (!lows.empty())
        options.default_range = Range{static_cast<float>(lows[0]), static_cast<float>(highs[0])};
      return quantize_and_warn(model, options);
    }
    if (is_on("quantize_to_float16")) {
      model = quantize_and_warn(model, {.scheme = Scheme::kFloat16});
    } else if (is_on("post_training_quantize")) {
      model = quantize_and_warn(model, {.scheme = Scheme::kDynamic});
    }
    if (input_type != DataType::kFloat32) dequantize_inputs(model, input_type, options.input_grids);
    return model;
  }

  // The old tools write their file whatever it has lost, and scripts rely on that.
  static Model quantize_and_warn(const Model& model, QuantizeOptions options) {
    options.limits.points = DropLimits::kAnyLoss;
    QuantizeResult result = quantize_model(model, options);
    for (const std::string& warning : result.report.warnings)
      log_message(LogLevel::kWarning, warning);
    say_what_is_lost(model, result.model, options);
    return std::move(result.model);
  }

  static void say_what_is_lost(const Model& source, const Model& result,
                               const QuantizeOptions& options) {
    constexpr const char* kRemedy =
        "`pare quantize --data` measures ranges and the loss on real inputs";
    try {
      const Check check = Gate(join_signatures(source), std::nullopt, {.threads = options.threads})
                              .check(join_signatures(result));
      if (check.passed() && !options.default_range) return;
      if (check.outputs.empty()) fail("{}", *check.failure);
      const auto points = [](const Judgement& one) { return one.loss.estimate.points; };
      log_warning("{}on {} the file loses {}. {}",
                  options.default_range ? "default ranges are guesses, and " : "", check.basis,
                  std::ranges::max(check.outputs, {}, points).loss.describe(), kRemedy);
    } catch (const Error&) {
      log_warning("what the file has lost could not be measured on seeded inputs. {}", kRemedy);
    }
  }
};

}  // namespace

std::unique_ptr<Command> make_toco_command(const std::string& name) {
  return std::make_unique<Toco>(name);
}

}  // namespace pare
