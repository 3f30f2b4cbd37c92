// Runs each model named on each CPU backend, and exits 1 if running allocates.
#include <cstdlib>
#include <new>
#include <utility>

#include "runtime/api/backends.h"
#include "runtime/model/reader.h"

namespace {

size_t allocations = 0;

}  // namespace

void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return operator new(size); }

int main(int argc, char** argv) {
  bool passed = argc > 1;
  for (const char* path : std::span(argv + 1, argv + argc)) {
    for (const char* backend : {"reference", "xnnpack", "auto"}) {
      pare::Interpreter interpreter = pare::make_interpreter(pare::load_tflite(path), {backend});
      const size_t while_loading = std::exchange(allocations, 0);
      interpreter.run();
      const size_t while_running = allocations;
      fmt::print("{} on {}: {} allocations to load, {} to run\n", path, backend, while_loading,
                 while_running);
      passed = passed && while_loading > 0 && while_running == 0;
    }
  }
  return passed ? 0 : 1;
}
