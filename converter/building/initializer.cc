#include "converter/building/initializer.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/signatures.h"

namespace pare {
namespace {

Wire handle_from(Builder& builder, Op op, Options options) {
  return builder.add_opaque_node({.op = op, .options = std::move(options)}, {},
                                 {{.type = DataType::kResource, .shape = {1}}})[0];
}

Wire variable_handle(Builder& builder, const std::string& name) {
  flatbuffers::FlatBufferBuilder bytes;
  bytes.Finish(fb::CreateVarHandleOptionsDirect(bytes, "", name.c_str()));
  const Buffer storage = Buffer::copy_of(bytes.GetBufferPointer(), bytes.GetSize());
  return handle_from(builder, Op::VAR_HANDLE,
                     {static_cast<uint8_t>(fb::BuiltinOptions::VarHandleOptions), false, storage,
                      flatbuffers::GetRoot<fb::VarHandleOptions>(storage.data())});
}

Wire table_handle(Builder& builder, size_t id) {
  return handle_from(
      builder, Op::HASHTABLE,
      Options::make(fb::CreateHashtableOptions, static_cast<int32_t>(id),
                    static_cast<int8_t>(DataType::kString), static_cast<int8_t>(DataType::kInt64)));
}

// Stock takes a scalar that it reads for a tensor of unknown shape, which keeps delegates away.
Shape stored_shape(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

// The place of each query among `sorted`, or else their count. Stock has no table of integers, so
// this is a binary search, with a step for each bit of a place.
Wire search(Wire queries, std::vector<int64_t> sorted) {
  const int32_t count = to_dimension(std::ssize(sorted));
  const int32_t padded = to_dimension(std::bit_ceil(sorted.size() + 1));
  sorted.resize(padded, INT64_MAX);
  const Wire keys = constant(queries, Array::vector(std::move(sorted)));
  Wire below = int_scalar(queries, 0);
  for (int32_t step = padded / 2; step > 0; step /= 2)
    below = below + cast(less(gather(keys, below + (step - 1)), queries), DataType::kInt32) * step;
  return select(equal(gather(keys, below), queries), below, count);
}

// In the order of `places`.
Array picked(const Array& values, const Ints& places) {
  Builder builder;
  const Wire all = builder.add_constant(values);
  return gather(all, ints(all, places)).values();
}

// The values, and then the fallback.
Wire with_fallback(const Array& values, Wire fallback) {
  if (values.type != DataType::kString)
    return concat({constant(fallback, values), reshape(fallback, {1})}, 0);
  require(fallback.is_constant(), "a table of strings needs a constant for keys that it lacks");
  std::vector<std::string_view> texts = values.to_vector<std::string_view>();
  texts.push_back(fallback.values().as<std::string_view>()[0]);
  return constant(fallback, Array::of_strings({to_dimension(std::ssize(texts))}, texts));
}

}  // namespace

State::State(Wire handle, const Array& first) : handle_(handle) {
  const Tensor stored{.type = first.type, .shape = stored_shape(first.shape)};
  value_ =
      reshape(handle.builder().add_opaque_node({.op = Op::READ_VARIABLE}, {handle}, {stored})[0],
              first.shape);
}

Wire State::read() const { return value_; }

void State::write(Wire value) const {
  if (value == value_) return;
  if (value.type() != value_.type() || !are_compatible(value.shape(), value_.shape())) {
    fail("state of {}{} becomes {}{}, but it must keep its shape. Make it an input and an output",
         name_of(value_.type()), to_string(value_.shape()), name_of(value.type()),
         to_string(value.shape()));
  }
  handle_.builder().add_opaque_node({.op = Op::ASSIGN_VARIABLE},
                                    {handle_, reshape(value, stored_shape(value_.shape()))}, {});
}

State Initializer::variable(Builder& builder, const std::string& name, const Array& first) {
  require(first.type != DataType::kString && first.size() > 0,
          "the variable '{}' is empty or holds strings, and cannot be state. Make it an input and "
          "an output",
          name);
  variables_[name] = {first.type, stored_shape(first.shape), first.data};
  builder.set_name_hint(name);
  return {variable_handle(builder, name), first};
}

Wire Initializer::find_strings(Wire queries, const Table& table, Wire fallback) {
  const auto is_same = [&](const Table& other) {
    return std::ranges::equal(table.keys.as<std::string_view>(),
                              other.keys.as<std::string_view>()) &&
           table.numbers.data.text() == other.numbers.data.text();
  };
  const size_t id = std::ranges::find_if(tables_, is_same) - tables_.begin();
  if (id == tables_.size()) tables_.push_back(table);
  Tensor found{.type = DataType::kInt64};
  found.set_signature(queries.shape());
  return queries.builder().add_opaque_node({.op = Op::HASHTABLE_FIND},
                                           {table_handle(queries.builder(), id), queries, fallback},
                                           {found})[0];
}

Wire Initializer::look_up(Wire queries, const Array& keys, const Array& values, Wire fallback) {
  require(keys.shape.size() == 1 && keys.shape == values.shape &&
              element_count(fallback.shape()) == 1 && fallback.type() == values.type,
          "a table needs one value for each key, and one for the keys that it lacks");
  require((queries.type() == DataType::kString) == (keys.type == DataType::kString),
          "its table has {} keys, and is asked for {} ones", name_of(keys.type),
          name_of(queries.type()));
  const int32_t count = keys.shape[0];
  if (count == 0) return broadcast_to(reshape(fallback, Shape{}), shape_of(queries));
  Ints order = sequence(count);
  if (keys.type == DataType::kString) {
    if (values.type == DataType::kInt64) return find_strings(queries, {keys, values}, fallback);
    const Table places{keys, Array::vector(order).cast(DataType::kInt64)};
    const Wire absent = constant(queries, Array::scalar<int64_t>(count));
    return gather(with_fallback(values, fallback), find_strings(queries, places, absent));
  }
  const std::vector<int64_t> numbers = keys.to_vector<int64_t>();
  std::ranges::stable_sort(order, {}, [&](int32_t place) { return numbers[place]; });
  const Wire places =
      search(cast(queries, DataType::kInt64), picked(keys, order).to_vector<int64_t>());
  return gather(with_fallback(picked(values, order), fallback), places);
}

void Initializer::add_to(Model& model) const {
  if (variables_.empty() && tables_.empty()) return;
  Builder builder;
  for (const auto& [name, first] : variables_) {
    builder.set_name_hint(name);
    builder.add_opaque_node({.op = Op::ASSIGN_VARIABLE},
                            {variable_handle(builder, name), builder.add_constant(first)}, {});
  }
  for (size_t id = 0; id < tables_.size(); ++id) {
    builder.set_name_hint(fmt::format("table{}", id));
    builder.add_opaque_node({.op = Op::HASHTABLE_IMPORT},
                            {table_handle(builder, id), builder.add_constant(tables_[id].keys),
                             builder.add_constant(tables_[id].numbers)},
                            {});
  }
  const Node call{.op = Op::CALL_ONCE,
                  .options = Options::make(fb::CreateCallOnceOptions,
                                           static_cast<int32_t>(model.subgraphs.size()))};
  for (const int32_t entry : entry_graphs(model))
    model.subgraphs[entry].nodes.insert(model.subgraphs[entry].nodes.begin(), call);
  model.subgraphs.push_back(std::move(builder).finish());
  model.subgraphs.back().name = "initializer";
}

}  // namespace pare
