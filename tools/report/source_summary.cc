#include "tools/report/source_summary.h"

#include "runtime/base/text.h"

namespace pare {

Json to_json(const Survey& survey, const std::optional<std::string>& problem) {
  Json inputs = Json::array();
  Json outputs = Json::array();
  for (const Survey::Input& input : survey.inputs)
    inputs.push_back({{"name", input.name},
                      {"type", input.type},
                      {"shape", input.shape ? Json(*input.shape) : Json()}});
  for (const std::string& name : survey.outputs) outputs.push_back({{"name", name}});
  return {{"inputs", inputs},
          {"outputs", outputs},
          {"ops", survey.op_counts},
          {"unsupported_ops", survey.unsupported},
          {"signatures", survey.signatures},
          {"variables", survey.variables},
          {"converts", !problem},
          {"problem", problem ? Json(*problem) : Json()}};
}

void print_survey(const Survey& survey, const std::optional<std::string>& problem) {
  Table ends({"", "name", "type", "shape", ""});
  for (const Survey::Input& input : survey.inputs) {
    ends.add_row(
        {"input", input.name, input.type, input.shape ? to_string(*input.shape) : "unknown",
         input.inference_value ? "for training: --set it to " + *input.inference_value : ""});
  }
  for (const std::string& name : survey.outputs) ends.add_row({"output", name});
  ends.print();
  print_line();
  Table ops({"op", "count", ""});
  size_t needed = 0;
  for (const auto& [op, count] : survey.op_counts) {
    const auto nodes = survey.unsupported.find(op);
    ops.add_row({op, std::to_string(count),
                 nodes == survey.unsupported.end()
                     ? ""
                     : "cannot be converted: " + join(nodes->second, ", ", 2)});
    needed += count;
  }
  ops.print();
  print_line(
      fmt::format("\nThe graph has {} nodes. The outputs need {}, counting those in functions, and "
                  "{} variables.",
                  survey.total_nodes, needed, survey.variables));
  if (!survey.signatures.empty()) print_line("signatures: " + join(survey.signatures));
  print_line(problem ? "It does not convert with these flags. " + *problem
                     : "It converts with these flags.");
}

}  // namespace pare
