#include <pare/runtime.h>
#include <unistd.h>

#include "converter/pipeline/pipeline.h"
#include "graph/tflite/writer.h"
#include "runtime/base/archive.h"
#include "runtime/base/file.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"
#include "training/data/npy.h"

namespace pare::testing {
namespace {

namespace api = pare::runtime;
const std::string kFolder = PARE_TESTDATA "/recorded/tflite_sparse/";

Array recorded(const std::string& folder, const std::string& name) {
  const std::vector<ZipMember> members = list_zip(map_file(folder + "values.npz"));
  const auto found = std::ranges::find(members, name + ".npy", &ZipMember::name);
  REQUIRE(found != members.end());
  return NpyFile(found->contents()).all();
}

api::Model loaded(const Model& model) {
  return api::Model::from_memory(write_tflite(model).as<std::byte>());
}

// x[?,2] -> "Twice" -> NEG
api::Model with_custom_op() {
  Model model = build([](Builder& b) -> Wires {
    return {-unary(Op::ABS, float_input(b, {kDynamic, 2}))};
  });
  Node& node = model.main().nodes[0];
  node = {.inputs = node.inputs,
          .outputs = node.outputs,
          .custom_name = "Twice",
          .custom_options = Buffer::adopt(std::string("\3"))};
  return loaded(model);
}

std::vector<float> floats_of(const api::Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

TEST_CASE("a file gives TensorFlow's values on the chosen backend") {
  const std::string backend = GENERATE("reference", "xnnpack", "simd");
  // The interpreter outlives the model's handle.
  api::Interpreter interpreter(api::Model::from_file(kFolder + "model.tflite"), {backend, 2});
  CHECK(interpreter.nodes_on(backend) > 0);
  CHECK(interpreter.nodes_on("hexagon") == 0);

  const Array input = recorded(kFolder, "in0");
  CHECK(std::ranges::equal(interpreter.input(0).shape(), input.shape));
  std::ranges::copy(input.as<float>(), interpreter.input(0).values<float>().begin());
  interpreter.run();
  const api::Tensor output = interpreter.output(0);
  require_close({Array::of({output.shape().begin(), output.shape().end()}, floats_of(output))},
                {recorded(kFolder, "out0")}, 1e-4);
  CHECK(output.name() == "StatefulPartitionedCall:0");
  CHECK_THROWS_WITH(output.values<int8_t>(), contains("another type"));
}

TEST_CASE("tensors tell their quantization and dynamic sizes") {
  Model model = build([](Builder& b) -> Wires {
    return {
        emit(Op::MAX_POOL_2D, {float_input(b, {1, kDynamic, 3, 1})},
             Options::make(fb::CreatePoolOptions, Padding::VALID, 1, 1, 3, 3, Activation::NONE))};
  });
  for (Tensor& tensor : model.main().tensors) {
    tensor.type = DataType::kInt8;
    tensor.quantization = Quantization::per_tensor(0.5F, -3);
  }
  CHECK_THROWS_WITH(api::Interpreter(loaded(model)), contains("does not fit"));
  api::Interpreter interpreter(loaded(model), {.input_shapes = {{1, 4, 3, 1}}});
  CHECK(std::ranges::equal(interpreter.input(0).declared_shape(), Shape{1, -1, 3, 1}));
  CHECK(interpreter.output(0).values<int8_t>().size() == 2);
  const PareQuantization grid = interpreter.output(0).quantization();
  CHECK(std::tuple(grid.count, grid.scales[0], grid.zero_points[0]) == std::tuple(1U, 0.5F, -3));
  CHECK(interpreter.node_count() == 1);
  CHECK_THROWS_WITH(interpreter.nodes_on("auto"), contains("no node runs"));
}

TEST_CASE("state lasts from run to run, until it is reset") {
  api::Interpreter interpreter(
      api::Model::from_file(PARE_TESTDATA "/recorded/tflite_lstm/model.tflite"));
  const auto run = [&] {
    interpreter.run();
    return floats_of(interpreter.output(0));
  };
  const std::vector<float> first = run();
  CHECK(run() != first);
  interpreter.reset_state();
  CHECK(run() == first);
}

// A SavedModel of testdata/models.tar.xz, converted.
api::Model converted(const std::string& folder, const SourceOptions& options = {}) {
  return loaded(load_model(folder + "saved", options));
}

TEST_CASE("an interpreter's signatures share its variables") {
  const std::string folder = PARE_MODELS "/shared_cache.saved/";
  const api::Model model =
      converted(folder, {.signature = "prefill", .more_signatures = {"decode", "peek"}});
  const std::vector<std::string> turns = {"prefill", "decode", "peek"};
  CHECK(std::ranges::is_permutation(model.signature_keys(), turns));
  const auto replay = [&](api::Interpreter& interpreter) {
    for (size_t call = 0; call < 2 * turns.size(); ++call) {
      interpreter.select_signature(turns[call % turns.size()]);
      for (size_t i = 0; i < interpreter.input_count(); ++i) {
        const Array input = recorded(folder, fmt::format("{}_in{}", call, i));
        std::ranges::copy(input.as<float>(), interpreter.input(i).values<float>().begin());
      }
      interpreter.run();
      const Array expected = recorded(folder, fmt::format("{}_out0", call));
      require_close({Array::of(expected.shape, floats_of(interpreter.output(0)))}, {expected},
                    1e-4);
    }
  };
  api::Interpreter first(model);
  replay(first);
  api::Interpreter second(model);
  replay(second);
  first.reset_state();
  replay(first);
  CHECK_THROWS_WITH(first.select_signature("decoder"), contains("decode"));
}

TEST_CASE("strings go in and come out") {
  api::Interpreter interpreter(converted(PARE_MODELS "/strings.saved/"));
  interpreter.select_signature("serving_default");
  const std::string with_zero("a\0b", 3);
  interpreter.input(0).set_strings({"red", "", with_zero, "caf\u00e9", "5", "6"});
  std::ranges::fill(interpreter.input(1).values<float>(), 1);
  interpreter.run();
  const std::vector<std::string> transposed = {"red", "caf\u00e9", "", "5", with_zero, "6"};
  CHECK(interpreter.output(0).strings() == transposed);
  CHECK_THROWS(interpreter.input(0).set_strings({"too", "few"}));
  CHECK_THROWS(interpreter.input(1).set_strings(std::vector<std::string>(12)));
}

TEST_CASE("a custom op gets its options, and follows a resize") {
  CHECK_THROWS_WITH(api::Interpreter(with_custom_op()), contains("Twice") && contains("register"));
  const auto infer = [](const api::Node& node) {
    if (node.input(0).shape()[0] > 2) throw std::runtime_error("too many rows");
    node.set_output_shape(0, std::vector{2 * node.input(0).shape()[0], 2});
  };
  const auto run = [](const api::Node& node) {
    CHECK((node.has_input(0) && !node.has_input(1)));
    const std::span x = node.input(0).values<const float>();
    const std::span y = node.output(0).values<float>();
    for (size_t i = 0; i < y.size(); ++i)
      y[i] = x[i % x.size()] * static_cast<float>(node.options()[0]);
  };
  api::Interpreter first(with_custom_op(), {.custom_ops = {{"Twice", infer, run}}});
  const api::Tensor input = first.input(0);
  api::Interpreter interpreter = std::move(first);
  interpreter.resize({{2, 2}});

  // Failures leave the shapes and the handles as they were.
  CHECK_THROWS_WITH(interpreter.resize({{3, 2}}), contains("too many rows"));
  CHECK_THROWS_WITH(interpreter.resize({{2, 3}}), contains("takes shape [?,2]"));
  CHECK_THROWS_WITH(interpreter.resize({}), contains("1 input"));
  std::ranges::copy(std::vector{1.0F, 2.0F, 3.0F, 4.0F}, input.values<float>().begin());
  interpreter.run();
  CHECK(floats_of(interpreter.output(0)) == std::vector<float>{-3, -6, -9, -12, -3, -6, -9, -12});
}

TEST_CASE("a custom op's failure names its node") {
  const auto reshape = [](const api::Node& node) { node.set_output_shape(0, {}); };
  api::Interpreter interpreter(with_custom_op(), {.custom_ops = {{"Twice", {}, reshape}}});
  CHECK(interpreter.output(0).shape().size() == 2);
  CHECK_THROWS_WITH(interpreter.run(), contains("Twice") && contains("only an op's infer"));
}

TEST_CASE("bad arguments give a message") {
  CHECK_THROWS_WITH(api::Model::from_file("missing.tflite"), contains("missing.tflite"));
  const Buffer file = map_file(kFolder + "model.tflite");
  CHECK_THROWS_AS(api::Model::from_memory(file.as<std::byte>().first(999)), api::Error);
  const api::Model model = api::Model::from_memory(file.as<std::byte>());
  CHECK_THROWS_WITH(api::Interpreter(model, {"gpu"}), contains("Choose from auto"));
  CHECK_THROWS_WITH(api::Interpreter(model, {.threads = 0}), contains("0 threads"));
  CHECK_THROWS_WITH(api::Interpreter(model).input(1), contains("no tensor 1"));
}

TEST_CASE("the -1 of a failed call is no size") {
  CHECK(pare_model_from_memory("TFL3", SIZE_MAX) == nullptr);
  CHECK_THAT(pare_last_error(), contains("-1 bytes"));
  const PareShape shape{};
  PareOptions* options = pare_options_create();
  CHECK(pare_options_set_input_shapes(options, &shape, SIZE_MAX) == PARE_ERROR);
  pare_options_free(options);
}

TEST_CASE("a model outlives its file's contents") {
  const std::string path = "api_test_model.tflite";
  write_file(path, {map_file(kFolder + "model.tflite").text()});
  const api::Model model = api::Model::from_file(path.c_str());
  REQUIRE(truncate(path.c_str(), 0) == 0);
  CHECK_NOTHROW(api::Interpreter(model).run());
  unlink(path.c_str());
}

TEST_CASE("a model's ends are known without an interpreter, and fixed sizes may be opened") {
  const Buffer file = write_tflite(build([](Builder& b) -> Wires {
    return {-float_input(b, {1, 2})};
  }));
  PareModel* model = pare_model_from_memory(file.data(), file.size());
  PareEntry entry{};
  CHECK(pare_model_entry(model, "none such", &entry) == PARE_ERROR);
  REQUIRE(pare_model_entry(model, nullptr, &entry) == PARE_OK);
  REQUIRE(entry.input_count == 1);
  const PareTensor* input = pare_model_tensor(model, entry.graph, entry.inputs[0].tensor);
  CHECK(pare_tensor_shape(input).dims[1] == 2);
  CHECK(pare_tensor_data(input) == nullptr);
  CHECK(pare_model_tensor(model, pare_model_graph_count(model), 0) == nullptr);

  PareOptions* options = pare_options_create();
  const int32_t wider[] = {3, 5};
  const PareShape shape = {wider, 2};
  for (const PareStatus expected : {PARE_ERROR, PARE_OK}) {
    PareInterpreter* interpreter = pare_interpreter_create(model, options);
    CHECK(pare_interpreter_resize(interpreter, &shape, 1) == expected);
    CHECK(pare_tensor_declared_shape(pare_interpreter_input(interpreter, 0)).dims[1] == 2);
    pare_interpreter_free(interpreter);
    pare_options_allow_any_sizes(options);
  }
  pare_options_free(options);
  pare_model_free(model);
}

TEST_CASE("the C API takes NULL, and lets no exception out") {
  CHECK(pare_model_from_file(nullptr) == nullptr);
  CHECK(pare_interpreter_create(nullptr, nullptr) == nullptr);
  CHECK(pare_interpreter_run(nullptr) == PARE_ERROR);
  CHECK_THAT(pare_last_error(), contains("'interpreter' is NULL"));
  CHECK(pare_tensor_data(pare_interpreter_input(nullptr, 0)) == nullptr);

  Model custom = build([](Builder& b) -> Wires { return {-float_input(b, {2})}; });
  custom.main().nodes[0].op = Op::CUSTOM;
  custom.main().nodes[0].custom_name = "Throws";
  const Buffer file = write_tflite(custom);
  PareModel* model = pare_model_from_memory(file.data(), file.size());
  PareOptions* options = pare_options_create();
  const PareNodeFunction throws = [](PareNode*, void*) -> PareStatus { throw 7; };
  CHECK(pare_options_add_custom_op(options, "Throws", nullptr, throws, nullptr) == PARE_OK);
  CHECK(pare_options_add_custom_op(options, "Throws", nullptr, throws, nullptr) == PARE_ERROR);
  PareInterpreter* interpreter = pare_interpreter_create(model, options);
  pare_options_free(options);
  pare_model_free(model);
  CHECK(pare_interpreter_run(interpreter) == PARE_ERROR);
  CHECK_THAT(pare_last_error(), contains("threw"));
  pare_interpreter_free(interpreter);
}

}  // namespace
}  // namespace pare::testing
