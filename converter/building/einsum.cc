#include "converter/building/einsum.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace pare {
namespace {

// A tensor with a letter for each axis.
struct Term {
  Wire value;
  std::string axes;

  bool has(char letter) const { return axes.find(letter) != std::string::npos; }
  Wire size(char letter) const { return size_along(value, static_cast<int>(axes.find(letter))); }

  Wire arranged(const std::string& order) const {
    Ints permutation;
    for (const char letter : order) permutation.push_back(static_cast<int32_t>(axes.find(letter)));
    return transpose(value, permutation);
  }

  void sum_all_but(const std::string& kept) {
    Ints summed;
    for (int axis = 0; axis < std::ssize(axes); ++axis) {
      if (kept.find(axes[axis]) == std::string::npos) summed.push_back(axis);
    }
    value = reduce(Op::SUM, value, summed);
    std::erase_if(axes, [&](char letter) { return kept.find(letter) == std::string::npos; });
  }

  // One axis for each of `batch`, and then one for each of the two groups.
  Wire as_matrices(const std::string& batch, const std::string& rows,
                   const std::string& columns) const {
    std::vector<Operand> sizes;
    for (const char letter : batch) sizes.emplace_back(size(letter));
    for (const std::string& group : {rows, columns}) {
      Wire total = int_scalar(value, 1);
      for (const char letter : group) total = total * size(letter);
      sizes.emplace_back(total);
    }
    return reshape_to_sizes(arranged(batch + rows + columns), sizes);
  }
};

// Digits stand for the axes of "...", counted from its right end.
std::string expand_ellipsis(std::string axes, int rank) {
  const size_t dots = axes.find("...");
  if (dots == std::string::npos) return axes;
  std::string digits;
  for (int i = rank - static_cast<int>(axes.size() - 3); i > 0; --i)
    digits += static_cast<char>('0' + i);
  return axes.replace(dots, 3, digits);
}

Term contract(Term a, Term b, const std::string& result) {
  a.sum_all_but(b.axes + result);
  b.sum_all_but(a.axes + result);
  std::string batch;
  std::string summed;
  std::string rows;
  std::string columns;
  for (const char letter : a.axes) {
    if (!b.has(letter)) {
      rows += letter;
    } else if (result.find(letter) != std::string::npos) {
      batch += letter;
    } else {
      summed += letter;
    }
  }
  for (const char letter : b.axes) {
    if (!a.has(letter)) columns += letter;
  }
  const Wire y = product(a.as_matrices(batch, rows, summed), b.as_matrices(batch, summed, columns),
                         false, false);
  std::vector<Operand> sizes;
  for (int axis = 0; axis < std::ssize(batch); ++axis) sizes.emplace_back(size_along(y, axis));
  for (const char letter : rows) sizes.emplace_back(a.size(letter));
  for (const char letter : columns) sizes.emplace_back(b.size(letter));
  return {reshape_to_sizes(y, sizes), batch + rows + columns};
}

}  // namespace

Wire product(Wire a, Wire b, bool transpose_a, bool transpose_b) {
  if (is_float(a.type())) return matmul(a, b, transpose_a, transpose_b);
  // LiteRT multiplies no integer matrices.
  return reduce(Op::SUM,
                expand_dims(transpose_a ? move_axis(a, -1, -2) : a, -1) *
                    expand_dims(transpose_b ? move_axis(b, -1, -2) : b, -3),
                {-2});
}

Wire einsum(std::string equation, const Wires& inputs) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  require(arrow != std::string::npos && !inputs.empty() && inputs.size() <= 2,
          "its equation needs one or two operands and a result");
  std::vector<std::string> operands = split(equation.substr(0, arrow), ',');
  operands.resize(inputs.size());
  std::vector<Term> terms;
  int broadcast_axes = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Term& term =
        terms.emplace_back(Term{inputs[i], expand_ellipsis(operands[i], inputs[i].rank())});
    const auto occurs_once = [&](char letter) {
      return std::ranges::count(term.axes, letter) == 1;
    };
    require(
        std::ssize(term.axes) == inputs[i].rank() && std::ranges::all_of(term.axes, occurs_once),
        "its equation '{}' repeats an axis or does not fit the operands", equation);
    broadcast_axes =
        std::max(broadcast_axes, static_cast<int>(std::ranges::count_if(
                                     term.axes, [](char letter) { return letter <= '9'; })));
  }
  const std::string written = equation.substr(arrow + 2);
  const std::string result =
      expand_ellipsis(written, static_cast<int>(written.size()) - 3 + broadcast_axes);
  Term term = terms.size() == 2 ? contract(terms[0], terms[1], result) : terms[0];
  term.sum_all_but(result);
  require(std::ranges::is_permutation(term.axes, result),
          "its equation '{}' names an axis that no operand has", equation);
  return term.arranged(result);
}

}  // namespace pare
