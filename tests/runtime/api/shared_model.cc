// Makes and runs interpreters of one model on several threads at once. Exits 1 unless each gives
// what it gives alone.
#include <pare/runtime.h>

#include <algorithm>
#include <cstdio>
#include <future>

namespace {

using pare::runtime::Interpreter;
using pare::runtime::Model;

std::vector<std::byte> outputs_of(const Model& model, const std::string& backend, int fill) {
  Interpreter interpreter(model, {.backend = backend});
  for (size_t i = 0; i < interpreter.input_count(); ++i) {
    const pare::runtime::Tensor input = interpreter.input(i);
    if (input.type() == PARE_FLOAT32) std::ranges::fill(input.values<float>(), fill / 4.0F);
    if (input.type() == PARE_INT32) std::ranges::fill(input.values<int32_t>(), fill);
    if (input.type() == PARE_INT8) std::ranges::fill(input.values<int8_t>(), fill * 30);
  }
  std::vector<std::byte> all;
  for (int run = 0; run < 20; ++run) {
    interpreter.run();
    for (size_t i = 0; i < interpreter.output_count(); ++i)
      std::ranges::copy(interpreter.output(i).values<std::byte>(), std::back_inserter(all));
  }
  return all;
}

}  // namespace

int main(int argc, char** argv) {
  constexpr int kThreads = 4;
  int same = 0;
  int compared = 0;
  for (const char* path : std::span(argv + 1, argv + argc)) {
    const Model model = Model::from_file(path);
    for (const char* backend : {"auto", "reference", "xnnpack", "simd"}) {
      std::vector<std::future<std::vector<std::byte>>> results;
      for (int fill = 0; fill < kThreads; ++fill)
        results.push_back(
            std::async(std::launch::async, outputs_of, std::cref(model), backend, fill));
      for (const auto& result : results) result.wait();
      for (int fill = 0; fill < kThreads; ++fill, ++compared)
        same += results[fill].get() == outputs_of(model, backend, fill) ? 1 : 0;
    }
  }
  std::printf("%d of %d interpreters gave what they give alone\n", same, compared);
  return compared > 0 && same == compared ? 0 : 1;
}
