// Variables and tables, which last from run to run.
#include "runtime/ops/registry.h"
#include "runtime/ops/resources.h"

namespace pare {
namespace {

Resources& resources_of(const OpContext& context) {
  require(context.resources != nullptr, "it runs only in an interpreter");
  return *context.resources;
}

// Old files pass a variable's handle as a plain int32.
void require_handle(const OpContext& context) {
  const Value& handle = context.in();
  require(
      (handle.type == DataType::kResource || handle.type == DataType::kInt32) && handle.size() == 1,
      "its first operand must be one handle");
}

int32_t handle_of(const OpContext& context) { return *context.in().as<int32_t>(); }

void infer_handle(const OpContext& context) { context.set_output(DataType::kResource, {1}); }

Kernel give_handle(const OpContext& context, int32_t handle) {
  return [&y = context.out(), handle] { *y.as<int32_t>() = handle; };
}

Kernel prepare_variable_handle(const OpContext& context) {
  const auto& options = context.options<fb::VarHandleOptions>();
  return give_handle(
      context, resources_of(context).handle_of_variable(flatbuffers::GetString(options.container()),
                                                        flatbuffers::GetString(options.name())));
}

void infer_assign(const OpContext& context) {
  require_handle(context);
  context.in(1);
}

Kernel prepare_assign(const OpContext& context) {
  return [&context, &resources = resources_of(context)] {
    Resources::Variable& variable = resources.variable(handle_of(context));
    variable.value.type = context.in(1).type;
    variable.value.assign(context.in(1), true);
    variable.is_assigned = true;
  };
}

// Only the file says what the variable will hold. As in stock, a scalar stands for any shape.
void infer_read(const OpContext& context) {
  require_handle(context);
  resources_of(context);
  const Value& y = context.out();
  const Shape declared = context.graph->tensors[context.node->outputs[0]].signature();
  context.set_output(y.type, declared.empty() ? Shape{kDynamic} : declared);
}

Kernel prepare_read(const OpContext& context) {
  return
      [&context, &resources = resources_of(context), resizable = !is_static(context.out().shape)] {
        const Resources::Variable& variable = resources.variable(handle_of(context));
        Value& y = context.out();
        require(variable.is_assigned, "it reads a variable that nothing has written");
        require_type(variable.value, y.type, "the variable");
        if (resizable) return y.assign(variable.value, true);
        if (variable.value.size() != y.size())
          fail("the variable has the shape {}, and is read as {}", to_string(variable.value.shape),
               to_string(y.shape));
        copy_bytes(y.data, variable.value.data, y.bytes());
      };
}

SubgraphRunner& initializer_of(const OpContext& context) {
  resources_of(context);
  return context.subgraph(context.options<fb::CallOnceOptions>().callee());
}

void infer_call_once(const OpContext& context) { initializer_of(context).fit_inputs({}); }

Kernel prepare_call_once(const OpContext& context) {
  return [&resources = resources_of(context), &initializer = initializer_of(context),
          index = context.options<fb::CallOnceOptions>().callee()] {
    if (resources.begins_initializer(index)) initializer.run();
  };
}

Kernel prepare_table_handle(const OpContext& context) {
  return give_handle(context, context.options<fb::HashtableOptions>().id());
}

// The second and third operand are of a table's key and value type.
void require_table_types(const OpContext& context) {
  require_handle(context);
  const bool takes_strings = context.in(1).type == DataType::kString;
  require_type(context.in(takes_strings ? 2 : 1), DataType::kInt64, "a table's numbers");
  require_type(context.in(takes_strings ? 1 : 2), DataType::kString, "a table's strings");
}

std::string_view bytes_of_key(DataType type, const std::byte* keys, int64_t index) {
  if (type == DataType::kString) return reinterpret_cast<const std::string_view*>(keys)[index];
  return {reinterpret_cast<const char*>(keys) + index * sizeof(int64_t), sizeof(int64_t)};
}

void infer_import(const OpContext& context) {
  require_table_types(context);
  require(context.in(1).shape == context.in(2).shape, "it needs as many keys as values");
}

Kernel prepare_import(const OpContext& context) {
  return [&context, &resources = resources_of(context)] {
    Resources::Table& table = resources.table(handle_of(context));
    if (table.is_filled) return;
    table.keys = context.in(1).to_array();
    table.values = context.in(2).to_array();
    for (int64_t i = 0; i < table.keys.size(); ++i)
      table.places.try_emplace(bytes_of_key(table.keys.type, table.keys.data.data(), i), i);
    table.is_filled = true;
  };
}

void infer_find(const OpContext& context) {
  require_table_types(context);
  require(context.in(2).size() != 0, "it needs a value for keys that the table lacks");
  context.set_output(context.in(2).type, context.in(1).shape);
}

Kernel prepare_find(const OpContext& context) {
  return [&context, &resources = resources_of(context)] {
    const Resources::Table& table = resources.table(handle_of(context));
    const Value& keys = context.in(1);
    const Value& y = context.out();
    require(table.is_filled, "it looks into a table that nothing has filled");
    require_type(keys, table.keys.type, "the keys");
    const size_t width = size_of(y.type);
    for (int64_t i = 0, count = y.size(); i < count; ++i) {
      const auto found = table.places.find(bytes_of_key(keys.type, keys.data, i));
      const bool is_known = found != table.places.end();
      copy_bytes(y.data + i * width,
                 is_known ? table.values.data.data() + found->second * width : context.in(2).data,
                 width);
    }
  };
}

void infer_size(const OpContext& context) {
  require_handle(context);
  context.set_output(DataType::kInt64, {1});
}

Kernel prepare_size(const OpContext& context) {
  return [&context, &resources = resources_of(context)] {
    *context.out().as<int64_t>() = std::ssize(resources.table(handle_of(context)).places);
  };
}

}  // namespace

std::vector<OpDef> resource_ops() {
  return {
      {Op::VAR_HANDLE, infer_handle, prepare_variable_handle},
      {Op::ASSIGN_VARIABLE, infer_assign, prepare_assign},
      {Op::READ_VARIABLE, infer_read, prepare_read},
      {Op::CALL_ONCE, infer_call_once, prepare_call_once},
      {Op::HASHTABLE, infer_handle, prepare_table_handle},
      {Op::HASHTABLE_IMPORT, infer_import, prepare_import},
      {Op::HASHTABLE_FIND, infer_find, prepare_find},
      {Op::HASHTABLE_SIZE, infer_size, prepare_size},
  };
}

}  // namespace pare
