#include "converter/building/frame.h"

#include <algorithm>
#include <set>

namespace pare {
namespace {

// Unrolled loops run on delegates, and can be pruned and quantized, but they make the file longer.
constexpr NodeId kUnrolledNodes = 1024;
// A list that grows, or whose elements differ in shape, is far cheaper unrolled.
constexpr NodeId kUnrolledNodesWithGrowingList = 50'000;
constexpr int kUnrolledIterations = 1024;

Wire as_predicate(Wire value) {
  require(element_count(value.shape()) == 1 || !is_static(value.shape()),
          "a condition must be one value");
  return cast(value, DataType::kBool);
}

Wire only_tensor(const Symbols& results) {
  require(results.size() == 1, "a loop's condition must give one value");
  return as_predicate(results[0].tensor());
}

Tensor describe(DataType type, const Shape& signature) {
  Tensor tensor{.type = type};
  tensor.set_signature(signature);
  return tensor;
}

// The most specific shape that covers both.
Shape covering(Shape a, const Shape& b) {
  if (a.size() != b.size())
    fail("a tensor has shape {} on one path and {} on another, but its rank must stay the same",
         to_string(a), to_string(b));
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != b[axis]) a[axis] = kDynamic;
  }
  return a;
}

// What either frame has captured, and the same tensors inside each.
struct SharedCaptures {
  Wires outside;

  SharedCaptures(const Frame& first, const Frame& second) : outside(first.captures()) {
    for (const Wire& wire : second.captures()) {
      if (std::ranges::count(outside, wire) == 0) outside.push_back(wire);
    }
  }
  Wires appended_to(Wires wires, Frame& frame) const {
    for (const Wire& wire : outside) wires.push_back(frame.import(wire));
    return wires;
  }
};

std::optional<Symbols> unroll(Frame& frame, Symbols state, const RegionFunction& condition,
                              const RegionFunction& body) {
  const bool has_growing_list =
      std::ranges::any_of(state, [](const Symbol& s) { return s.list && s.list->grows; });
  const NodeId limit = frame.builder().node_count() +
                       (has_growing_list ? kUnrolledNodesWithGrowingList : kUnrolledNodes);
  for (int iteration = 0; iteration <= kUnrolledIterations && frame.builder().node_count() <= limit;
       ++iteration) {
    const std::optional<double> goes_on = only_tensor(condition(frame, state)).uniform_value();
    if (!goes_on) break;
    if (*goes_on == 0) return state;
    const size_t count = state.size();
    state = body(frame, state);
    require(state.size() == count, "a loop's body must give as many values as it takes");
  }
  return std::nullopt;
}

// Finds which values a loop changes and what shapes they take, by lowering its body until nothing
// new turns up. The rest stay as they are outside, so that weights remain constants in the body.
class WhileBuilder {
 public:
  WhileBuilder(Frame& outer, const Symbols& initial) : outer_(outer), initial_(initial) {}

  Symbols build(const RegionFunction& condition, const RegionFunction& body) {
    for (const size_t finished = outer_.subgraphs().size();; outer_.subgraphs().resize(finished)) {
      Frame body_frame(&outer_);
      Wires inputs;
      const Symbols arguments = enter(body_frame, inputs);
      const Symbols results = body(body_frame, arguments);
      require(results.size() == arguments.size(),
              "a loop's body must give as many values as it takes");
      if (learn(arguments, results)) continue;

      Wires outputs;
      for (const auto& [slot, form] : carried_) outputs.push_back(flatten(results[slot], form));
      Frame condition_frame(&outer_);
      Wires condition_inputs;
      const Wire goes_on =
          only_tensor(condition(condition_frame, enter(condition_frame, condition_inputs)));
      const SharedCaptures captures(body_frame, condition_frame);
      const int32_t condition_index = condition_frame.finish(
          "condition", captures.appended_to(condition_inputs, condition_frame), {goes_on});
      inputs = captures.appended_to(inputs, body_frame);
      const int32_t body_index =
          body_frame.finish("body", inputs, captures.appended_to(outputs, body_frame));
      return emit_while(Options::make(fb::CreateWhileOptions, condition_index, body_index),
                        captures);
    }
  }

 private:
  // A list is carried as one tensor. If its elements' sizes vary it starts with 1 for those.
  Wire flatten(const Symbol& symbol, const Tensor& form) const {
    if (!symbol.list) return symbol.tensor();
    const Wire size = symbol.list->size;
    if (symbol.list->packed || !symbol.list->items.empty()) return symbol.list->stacked();
    return symbol.list->stacked(fill(ints(size, Shape(form.shape.begin() + 1, form.shape.end())),
                                     constant(size, Array::filled(form.type, {}, 0))));
  }

  Symbol restore(size_t slot, Wire carried, Frame& frame) const {
    if (!initial_[slot].list) return {carried};
    TensorList list = TensorList::of_rows(carried);
    list.grows = growing_.contains(slot);
    if (!list.grows) list.size = frame.import(initial_[slot].list->size);
    return symbol_of(list);
  }

  Symbols enter(Frame& frame, Wires& inputs) const {
    Symbols arguments;
    for (size_t slot = 0; slot < initial_.size(); ++slot) {
      const auto form = carried_.find(slot);
      if (form == carried_.end()) {
        arguments.push_back(frame.import(initial_[slot]));
      } else {
        inputs.push_back(frame.builder().add_input(fmt::format("state{}", slot), form->second.type,
                                                   form->second.signature()));
        arguments.push_back(restore(slot, inputs.back(), frame));
      }
    }
    return arguments;
  }

  // Returns whether the results showed anything new.
  bool learn(const Symbols& arguments, const Symbols& results) {
    bool changed = false;
    for (size_t slot = 0; slot < results.size(); ++slot) {
      const bool is_new = !carried_.contains(slot);
      if (results[slot] == arguments[slot]) continue;
      if (results[slot].list && results[slot].list->grows && growing_.insert(slot).second)
        changed = true;
      require(!results[slot].list == !arguments[slot].list,
              "a loop turns a list into a tensor, or the reverse");
      const Wire result =
          results[slot].list ? results[slot].list->stacked() : results[slot].tensor();
      const Tensor after = describe(result.type(), result.shape());
      const Tensor before = is_new ? flatten(initial_[slot], after).tensor() : carried_[slot];
      require(before.type == after.type, "a loop changes the type of one of its values");
      carried_[slot] = describe(after.type, covering(before.signature(), after.signature()));
      changed = changed || is_new || carried_[slot].signature() != before.signature();
    }
    return changed;
  }

  Symbols emit_while(Options options, const SharedCaptures& captures) const {
    Wires operands;
    std::vector<Tensor> outputs;
    for (const auto& [slot, form] : carried_) {
      operands.push_back(flatten(initial_[slot], form));
      outputs.push_back(form);
    }
    for (const Wire& wire : captures.outside) {
      operands.push_back(wire);
      outputs.push_back(describe(wire.type(), wire.shape()));
    }
    require(!carried_.empty(), "a loop changes nothing, so it would never end");
    const Wires finals = outer_.builder().add_opaque_node(
        {.op = Op::WHILE, .options = std::move(options)}, operands, outputs);
    Symbols results = initial_;
    size_t next = 0;
    for (const auto& [slot, form] : carried_) results[slot] = restore(slot, finals[next++], outer_);
    return results;
  }

  Frame& outer_;
  const Symbols& initial_;
  std::map<size_t, Tensor> carried_;
  std::set<size_t> growing_;
};

}  // namespace

Wire Frame::import(Wire wire) {
  if (!wire || &wire.builder() == &builder_) return wire;
  const Wire outside = parent_->import(wire);
  parent_->require_rank(outside);
  Wire& inside = imported_[outside.id()];
  if (inside) return inside;
  if (outside.is_constant()) return inside = builder_.add_tensor(outside.tensor());
  captures_.push_back(outside);
  return inside = builder_.add_input(outside.tensor().name, outside.type(), outside.shape());
}

Symbol Frame::import(const Symbol& symbol) {
  if (symbol.noise)
    return {.noise = std::make_shared<Noise>(
                Noise{symbol.noise->low, symbol.noise->high, import(symbol.noise->shape)})};
  if (symbol.variable || symbol.table) return symbol;
  if (!symbol.list) return {import(symbol.wire)};
  if (&symbol.list->size.builder() == &builder_) return symbol;
  Symbol& inside = imported_lists_[symbol.list];
  if (inside.list) return inside;
  TensorList list = *symbol.list;
  for (Wire* wire : {&list.size, &list.packed}) *wire = import(*wire);
  for (Wire& item : list.items) item = import(item);
  return inside = symbol_of(std::move(list));
}

void Frame::require_rank(Wire wire) const {
  if (const auto open = open_ranks.find(wire.id()); open != open_ranks.end())
    fail("{}", open->second.problem);
}

int32_t Frame::finish(const std::string& name, const Wires& inputs, const Wires& outputs) {
  for (const Wire& output : outputs) require_rank(output);
  builder_.set_inputs(inputs);
  builder_.set_outputs(outputs);
  subgraphs_.push_back(std::move(builder_).finish());
  subgraphs_.back().name = fmt::format("{}{}", name, subgraphs_.size() - 1);
  return static_cast<int32_t>(subgraphs_.size() - 1);
}

Symbols lower_loop(Frame& frame, const Symbols& initial, const RegionFunction& condition,
                   const RegionFunction& body) {
  if (std::optional<Symbols> results = unroll(frame, initial, condition, body)) return *results;
  return lower_to_while(frame, initial, condition, body);
}

Symbols lower_to_while(Frame& frame, const Symbols& initial, const RegionFunction& condition,
                       const RegionFunction& body) {
  return WhileBuilder(frame, initial).build(condition, body);
}

Symbols lower_branches(Frame& frame, Wire predicate, const RegionFunction& if_true,
                       const RegionFunction& if_false) {
  predicate = as_predicate(predicate);
  if (const std::optional<double> known = predicate.uniform_value())
    return (*known != 0 ? if_true : if_false)(frame, {});
  Frame first(&frame);
  Frame second(&frame);
  const Symbols first_results = if_true(first, {});
  const Symbols second_results = if_false(second, {});
  require(first_results.size() == second_results.size(),
          "the two branches give different numbers of values");
  const auto flatten = [](const Symbol& symbol) {
    return symbol.list ? symbol.list->stacked() : symbol.tensor();
  };
  Wires first_outputs;
  Wires second_outputs;
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < first_results.size(); ++i) {
    const Wire a = first_outputs.emplace_back(flatten(first_results[i]));
    const Wire b = second_outputs.emplace_back(flatten(second_results[i]));
    require(a.type() == b.type(), "the two branches give different types");
    outputs.push_back(describe(a.type(), covering(a.shape(), b.shape())));
  }
  const SharedCaptures captures(first, second);
  const int32_t first_index = first.finish("then", captures.appended_to({}, first), first_outputs);
  const int32_t second_index =
      second.finish("else", captures.appended_to({}, second), second_outputs);
  const Node node{.op = Op::IF,
                  .options = Options::make(fb::CreateIfOptions, first_index, second_index)};
  Symbols results;
  for (const Wire& output :
       frame.builder().add_opaque_node(node, captures.appended_to({predicate}, frame), outputs)) {
    const auto& list = first_results[results.size()].list;
    const auto& other = second_results[results.size()].list;
    results.push_back(
        list ? symbol_of(TensorList::of_rows(output, list->grows || (other && other->grows)))
             : Symbol{output});
  }
  return results;
}

}  // namespace pare
