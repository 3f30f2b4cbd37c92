// run_model MODEL BACKEND: reads the first input's bytes from standard input, runs on two threads,
// and writes the first output's bytes. Exits 1 unless BACKEND ran a node.
#include <algorithm>
#include <cstdio>

#include "runtime/api/backends.h"
#include "runtime/model/reader.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  pare::Interpreter interpreter = pare::make_interpreter(pare::load_tflite(argv[1]), {argv[2], 2});
  const pare::Value& input = *interpreter.inputs()[0];
  if (std::fread(input.data, input.bytes(), 1, stdin) != 1) return 2;
  interpreter.run();
  const pare::Value& output = *interpreter.outputs()[0];
  std::fwrite(output.data, output.bytes(), 1, stdout);
  return std::ranges::count(interpreter.placement(), argv[2], &pare::NodeReport::backend) > 0 ? 0
                                                                                              : 1;
}
