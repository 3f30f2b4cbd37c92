
#include "graph/targets/stock/check.h"
#include "runtime/base/text.h"
#include "tests/support/catch.h"

namespace pare {
namespace {

Tensor plain(Shape shape, DataType type = DataType::kFloat32) {
  return {.type = type, .shape = std::move(shape)};
}

Tensor stored(float scale, DataType type = DataType::kInt8) {
  return {.type = type, .shape = {4}, .quantization = Quantization::per_tensor(scale, 0)};
}

Model one_node(Op op, const std::vector<Tensor>& inputs, Tensor output, int32_t version = 0) {
  Subgraph graph;
  for (const Tensor& input : inputs) graph.inputs.push_back(graph.add_tensor(input));
  output.name = "y";
  graph.outputs = {graph.add_tensor(std::move(output))};
  graph.nodes = {{.op = op, .inputs = graph.inputs, .outputs = graph.outputs, .version = version}};
  return {.subgraphs = {graph}};
}

std::string faults_of(const Model& model, Judged judged = Judged::kOwnNodes) {
  return join(stock_faults(model, judged));
}

TEST_CASE("a node of Pare's must run in the oldest runtime") {
  const Tensor wide = plain({4}, DataType::kInt64);
  CHECK_THAT(faults_of(one_node(Op::FLOOR_DIV, {wide, wide}, wide)), testing::contains("int64"));
  CHECK(faults_of(one_node(Op::FLOOR_MOD, {wide, wide}, wide)).empty());

  const Tensor unsigned_steps = stored(1, DataType::kUInt8);
  CHECK_THAT(faults_of(one_node(Op::EXP, {unsigned_steps}, unsigned_steps)),
             testing::contains("uint8"));
  CHECK_THAT(faults_of(one_node(Op::SQRT, {stored(1)}, stored(1))), testing::contains("version 2"));

  const Tensor five = plain(Shape(5, 2));
  const Tensor seven = plain(Shape(7, 2));
  CHECK_THAT(faults_of(one_node(Op::TANH, {seven}, seven)), testing::contains("7 axes"));
  CHECK_THAT(faults_of(one_node(Op::POW, {five, plain({2})}, five)),
             testing::contains("broadcast"));
  CHECK(faults_of(one_node(Op::POW, {five, five}, five)).empty());
}

TEST_CASE("a node from a file may need a newer runtime") {
  const Tensor seven = plain(Shape(7, 2));
  CHECK(faults_of(one_node(Op::SQRT, {stored(1)}, stored(1), 2), Judged::kAllNodes).empty());
  CHECK(faults_of(one_node(Op::TANH, {seven}, seven, 1), Judged::kAllNodes).empty());
}

TEST_CASE("what no runtime gets right is a fault of a file's node only on request") {
  const Tensor seven = plain(Shape(7, 2));
  const Tensor answers = plain({4}, DataType::kBool);
  const Model model =
      GENERATE_COPY(one_node(Op::CONCATENATION, {seven}, seven, 1),
                    one_node(Op::GREATER, {stored(1e-3F), stored(1e-3F)}, answers, 2),
                    one_node(Op::GREATER, {stored(1), stored(0.5F)}, answers, 2),
                    one_node(Op::ADD, {stored(1), stored(1)}, stored(1e-6F), 2),
                    one_node(Op::SQUARED_DIFFERENCE, {stored(1), stored(1)}, stored(2e-4F), 2),
                    one_node(Op::HARD_SWISH, {stored(1)}, stored(0.005F), 1),
                    one_node(Op::FULLY_CONNECTED, {stored(1), stored(1)}, stored(1.0F / 300), 4));
  CHECK_NOTHROW(require_stock_runs(model));
  CHECK_THROWS_WITH(require_stock_runs(model, Judged::kAllNodes),
                    testing::contains(name_of(model.main().nodes[0].op) + " 'y'"));
}

TEST_CASE("scales just inside the limits pass") {
  const Model model =
      GENERATE(one_node(Op::GREATER, {stored(0.99F), stored(1e-6F)}, plain({4}, DataType::kBool)),
               one_node(Op::SQUARED_DIFFERENCE, {stored(1), stored(1)}, stored(3e-4F)),
               one_node(Op::FULLY_CONNECTED, {stored(1), stored(1)}, stored(1.0F / 250)));
  CHECK(faults_of(model).empty());
}

}  // namespace
}  // namespace pare
