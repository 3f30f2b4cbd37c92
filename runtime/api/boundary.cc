#include "runtime/api/boundary.h"

#include "runtime/base/limits.h"

namespace pare {
namespace {

thread_local std::string last_message;
// Set in place of the message, which could not be stored either.
thread_local bool ran_out_of_memory = false;

}  // namespace

void remember_failure() noexcept {
  try {
    ran_out_of_memory = false;
    try {
      throw;
    } catch (const std::bad_alloc&) {
      ran_out_of_memory = true;
    } catch (const std::exception& error) {
      last_message = error.what();
    } catch (...) {
      last_message = "a custom op threw an exception";
    }
  } catch (const std::bad_alloc&) {
    ran_out_of_memory = true;
  }
}

Shape to_shape(PareShape shape) {
  require(shape.rank <= limits::kRank, "a tensor may have {} axes, not {}", limits::kRank,
          shape.rank);
  if (shape.rank == 0) return {};
  Shape sizes(not_null(shape.dims, "dims"), shape.dims + shape.rank);
  for (const int32_t size : sizes) require(size >= 0, "a size cannot be {}", size);
  return sizes;
}

std::vector<Shape> to_shapes(const PareShape* shapes, size_t count) {
  // Far more inputs than any model has, and far fewer than a -1 that was passed as a size.
  constexpr size_t kMostShapes = 1 << 16;
  require(count <= kMostShapes, "there cannot be {} shapes. Check the count",
          static_cast<ptrdiff_t>(count));
  std::vector<Shape> all;
  for (size_t i = 0; i < count; ++i) all.push_back(to_shape(not_null(shapes, "shapes")[i]));
  return all;
}

PareTensor* tensor_at(std::vector<PareTensor>& tensors, size_t index) {
  require(index < tensors.size() && tensors[index].value, "there is no tensor {} among these {}",
          index, tensors.size());
  return &tensors[index];
}

}  // namespace pare

const char* pare_last_error() {
  return pare::ran_out_of_memory ? "out of memory" : pare::last_message.c_str();
}
