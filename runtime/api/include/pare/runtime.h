// Pare's runtime for C++20. It wraps the C API, whose header gives the rules on threads and
// lifetimes, so a program needs only the library's C symbols.
#pragma once

#include <pare/c_api.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace pare::runtime {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

inline void check(PareStatus status) {
  if (status != PARE_OK) throw Error(pare_last_error());
}

template <typename Handle>
Handle* check(Handle* handle) {
  if (handle == nullptr) throw Error(pare_last_error());
  return handle;
}

template <typename T>
constexpr bool stores(PareType type) {
  return (std::is_same_v<T, float> && type == PARE_FLOAT32) ||
         (std::is_same_v<T, double> && type == PARE_FLOAT64) ||
         (std::is_same_v<T, int8_t> && type == PARE_INT8) ||
         (std::is_same_v<T, uint8_t> && type == PARE_UINT8) ||
         (std::is_same_v<T, int16_t> && type == PARE_INT16) ||
         (std::is_same_v<T, int32_t> && type == PARE_INT32) ||
         (std::is_same_v<T, int64_t> && type == PARE_INT64) ||
         (std::is_same_v<T, bool> && type == PARE_BOOL) || std::is_same_v<T, std::byte>;
}

inline std::vector<PareShape> views_of(const std::vector<std::vector<int32_t>>& shapes) {
  std::vector<PareShape> views;
  for (const std::vector<int32_t>& shape : shapes) views.push_back({shape.data(), shape.size()});
  return views;
}

}  // namespace detail

// A view of a tensor that its interpreter owns.
class Tensor {
 public:
  explicit Tensor(PareTensor* handle) : handle_(detail::check(handle)) {}

  std::string_view name() const { return pare_tensor_name(handle_); }
  PareType type() const { return pare_tensor_type(handle_); }
  std::span<const int32_t> shape() const {
    const PareShape shape = pare_tensor_shape(handle_);
    return {shape.dims, shape.rank};
  }
  std::span<const int32_t> declared_shape() const {
    const PareShape shape = pare_tensor_declared_shape(handle_);
    return {shape.dims, shape.rank};
  }
  PareQuantization quantization() const { return pare_tensor_quantization(handle_); }

  // T is the stored type, or std::byte.
  template <typename T>
  std::span<T> values() const {
    if (!detail::stores<std::remove_const_t<T>>(type()))
      throw Error("tensor '" + std::string(name()) + "' holds another type. Check its type()");
    return {static_cast<T*>(pare_tensor_data(handle_)), pare_tensor_bytes(handle_) / sizeof(T)};
  }

  // For tensors of PARE_STRING, in row-major order. Both copy.
  void set_strings(const std::vector<std::string>& strings) const {
    std::vector<PareString> views;
    for (const std::string& text : strings) views.push_back({text.data(), text.size()});
    detail::check(pare_tensor_set_strings(handle_, views.data(), views.size()));
  }
  std::vector<std::string> strings() const {
    size_t count = 1;
    for (const int32_t size : shape()) count *= static_cast<size_t>(size);
    std::vector<std::string> strings;
    for (size_t i = 0; i < count; ++i) {
      PareString text = {};
      detail::check(pare_tensor_get_string(handle_, i, &text));
      strings.emplace_back(text.bytes, text.size);
    }
    return strings;
  }

 private:
  PareTensor* handle_;
};

// What a custom op's functions see.
class Node {
 public:
  explicit Node(PareNode* handle) : handle_(handle) {}

  size_t input_count() const { return pare_node_input_count(handle_); }
  size_t output_count() const { return pare_node_output_count(handle_); }
  bool has_input(size_t index) const { return pare_node_input(handle_, index) != nullptr; }
  Tensor input(size_t index) const { return Tensor(pare_node_input(handle_, index)); }
  Tensor output(size_t index) const { return Tensor(pare_node_output(handle_, index)); }
  std::span<const std::byte> options() const {
    size_t size = 0;
    const void* data = pare_node_options(handle_, &size);
    return {static_cast<const std::byte*>(data), size};
  }
  void set_output_shape(size_t index, std::span<const int32_t> shape) const {
    detail::check(pare_node_set_output_shape(handle_, index, {shape.data(), shape.size()}));
  }

 private:
  PareNode* handle_;
};

// The functions report a failure by throwing. `infer` may be empty.
struct CustomOp {
  std::string name;
  std::function<void(const Node&)> infer = {};
  std::function<void(const Node&)> run = {};
};

struct Options {
  std::string backend = "auto";
  int threads = 1;
  std::vector<CustomOp> custom_ops = {};
  // Empty for those that the model declares.
  std::vector<std::vector<int32_t>> input_shapes = {};
};

// Copies share the model.
class Model {
 public:
  static Model from_file(const std::string& path) {
    return Model(pare_model_from_file(path.c_str()));
  }
  static Model from_memory(std::span<const std::byte> bytes) {
    return Model(pare_model_from_memory(bytes.data(), bytes.size()));
  }

  std::vector<std::string> signature_keys() const {
    std::vector<std::string> keys;
    for (size_t i = 0; i < pare_model_signature_count(handle_.get()); ++i)
      keys.emplace_back(pare_model_signature_key(handle_.get(), i));
    return keys;
  }

 private:
  friend class Interpreter;
  explicit Model(PareModel* handle) : handle_(detail::check(handle), pare_model_free) {}

  std::shared_ptr<PareModel> handle_;
};

class Interpreter {
 public:
  explicit Interpreter(const Model& model, const Options& options = {})
      : custom_ops_(options.custom_ops) {
    const std::unique_ptr<PareOptions, decltype(&pare_options_free)> settings(
        detail::check(pare_options_create()), pare_options_free);
    detail::check(pare_options_set_backend(settings.get(), options.backend.c_str()));
    detail::check(pare_options_set_threads(settings.get(), options.threads));
    detail::check(pare_options_set_input_shapes(settings.get(),
                                                detail::views_of(options.input_shapes).data(),
                                                options.input_shapes.size()));
    for (CustomOp& op : custom_ops_) {
      detail::check(pare_options_add_custom_op(settings.get(), op.name.c_str(),
                                               op.infer ? call<&CustomOp::infer> : nullptr,
                                               op.run ? call<&CustomOp::run> : nullptr, &op));
    }
    handle_.reset(detail::check(pare_interpreter_create(model.handle_.get(), settings.get())));
  }

  void select_signature(const std::string& key) {
    detail::check(pare_interpreter_select_signature(handle_.get(), key.c_str()));
  }
  size_t input_count() const { return pare_interpreter_input_count(handle_.get()); }
  size_t output_count() const { return pare_interpreter_output_count(handle_.get()); }
  Tensor input(size_t index) { return Tensor(pare_interpreter_input(handle_.get(), index)); }
  Tensor output(size_t index) { return Tensor(pare_interpreter_output(handle_.get(), index)); }

  void resize(const std::vector<std::vector<int32_t>>& shapes) {
    detail::check(
        pare_interpreter_resize(handle_.get(), detail::views_of(shapes).data(), shapes.size()));
  }
  void run() { detail::check(pare_interpreter_run(handle_.get())); }
  void reset_state() { detail::check(pare_interpreter_reset_state(handle_.get())); }
  size_t node_count() { return count_nodes(nullptr); }
  size_t nodes_on(const std::string& backend) { return count_nodes(backend.c_str()); }

 private:
  size_t count_nodes(const char* backend) {
    size_t count = 0;
    detail::check(pare_interpreter_count_nodes(handle_.get(), backend, &count));
    return count;
  }

  template <auto kFunction>
  static PareStatus call(PareNode* node, void* op) noexcept {
    try {
      (static_cast<CustomOp*>(op)->*kFunction)(Node(node));
      return PARE_OK;
    } catch (const std::exception& error) {
      return pare_node_fail(node, error.what());
    } catch (...) {
      return PARE_ERROR;
    }
  }

  // The handle points into this vector's storage, which moves with it.
  std::vector<CustomOp> custom_ops_;
  std::unique_ptr<PareInterpreter, decltype(&pare_interpreter_free)> handle_{nullptr,
                                                                             pare_interpreter_free};
};

}  // namespace pare::runtime
