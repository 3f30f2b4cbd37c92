// Ops that sum along axes: reductions, normalizations of rows, and matrix products.
#include <cmath>
#include <numeric>

#include "runtime/ops/strided_loop.h"
#include "training/gradients/gradient.h"
#include "training/kernels.h"

namespace pare {
namespace {

// Steps through the input, and through the element of the output that each input goes into.
StridedLoop reduction_loop(const OpContext& context) {
  const Shape& shape = context.in().shape;
  Shape kept = shape;
  for (const int64_t axis : context.ints(1)) {
    if (!shape.empty()) kept[normalize_axis(axis, rank_of(shape))] = 1;
  }
  return {shape, {strides_of(shape), broadcast_strides(kept, shape)}};
}

template <typename Visit>
void for_each_pair(const StridedLoop& loop, const Visit& visit) {
  loop.for_each_row([&](const StridedLoop::Offsets& at) {
    for (int64_t i = 0; i < loop.row_length(); ++i)
      visit(at[0] + i, at[1] + i * loop.row_steps()[1]);
  });
}

Backward sum_or_mean(const OpContext& context) {
  const float share = context.node->op == Op::MEAN ? static_cast<float>(context.out().size()) /
                                                         static_cast<float>(context.in().size())
                                                   : 1;
  return [share, loop = reduction_loop(context)](const Gradients& gradients) {
    float* dx = gradients.inputs[0];
    const float* dy = gradients.outputs[0];
    for_each_pair(loop, [=](int64_t in, int64_t out) { dx[in] += share * dy[out]; });
  };
}

// The first of equal extremes gets the gradient.
Backward extreme(const OpContext& context) {
  return [&context, loop = reduction_loop(context)](const Gradients& gradients) {
    std::vector<float> dy(gradients.outputs[0], gradients.outputs[0] + context.out().size());
    const float* x = context.in().as<float>();
    const float* y = context.out().as<float>();
    for_each_pair(loop, [&](int64_t in, int64_t out) {
      if (x[in] == y[out]) gradients.inputs[0][in] += std::exchange(dy[out], 0);
    });
  };
}

struct Row {
  int64_t size;
  const float* x;
  const float* y;
  const float* dy;
  float* dx;

  float dot(const float* a, const float* b) const {
    return std::inner_product(a, a + size, b, 0.0F);
  }
};

Backward by_rows(const OpContext& context, std::function<void(const Row&)> backward) {
  return [&context, backward = std::move(backward)](const Gradients& gradients) {
    const int64_t width = context.in().dim(-1);
    for (int64_t at = 0, size = context.in().size(); at < size; at += width) {
      backward({width, context.in().as<float>() + at, context.out().as<float>() + at,
                gradients.outputs[0] + at, gradients.inputs[0] + at});
    }
  };
}

Backward softmax(const OpContext& context) {
  return by_rows(context, [beta = context.options<fb::SoftmaxOptions>().beta()](const Row& row) {
    const float mean = row.dot(row.y, row.dy);
    for (int64_t i = 0; i < row.size; ++i) row.dx[i] += beta * row.y[i] * (row.dy[i] - mean);
  });
}

Backward log_softmax(const OpContext& context) {
  return by_rows(context, [](const Row& row) {
    const float sum = std::accumulate(row.dy, row.dy + row.size, 0.0F);
    for (int64_t i = 0; i < row.size; ++i) row.dx[i] += row.dy[i] - sum * std::exp(row.y[i]);
  });
}

Backward l2_normalization(const OpContext& context) {
  return by_rows(context, [](const Row& row) {
    const float norm = row.dot(row.x, row.y);
    const float along = row.dot(row.y, row.dy);
    for (int64_t i = 0; i < row.size && norm > 0; ++i)
      row.dx[i] += (row.dy[i] - along * row.y[i]) / norm;
  });
}

// y = x / scale^beta, where scale is the bias plus alpha times the squares near x.
Backward local_response(const OpContext& context) {
  return by_rows(context, [&o = context.options<fb::LocalResponseOptions>()](const Row& row) {
    for (int64_t i = 0; i < row.size; ++i) {
      const int64_t first = std::max<int64_t>(i - o.radius(), 0);
      const int64_t end = std::min<int64_t>(i + o.radius() + 1, row.size);
      const float scale = o.bias() + o.alpha() * std::inner_product(row.x + first, row.x + end,
                                                                    row.x + first, 0.0F);
      row.dx[i] += row.dy[i] * std::pow(scale, -o.beta());
      const float pull = 2 * o.alpha() * o.beta() * row.dy[i] * row.y[i] / scale;
      for (int64_t j = first; j < end; ++j) row.dx[j] -= pull * row.x[j];
    }
  });
}

Backward batch_matmul(const OpContext& context) {
  const auto batch_of = [](const Value& v) { return Shape(v.shape.begin(), v.shape.end() - 2); };
  const Shape batch = batch_of(context.out());
  const StridedLoop loop(batch,
                         {broadcast_strides(batch_of(context.in(0)), batch),
                          broadcast_strides(batch_of(context.in(1)), batch), strides_of(batch)});
  const auto& options = context.options<fb::BatchMatMulOptions>();
  const auto one_product = [&context, &options](const Gradients& gradients,
                                                const StridedLoop::Offsets& index) {
    const auto start = [&](const Value& v, size_t k) { return index[k] * v.dim(-2) * v.dim(-1); };
    const auto view = [&](const Value& v, const float* data, size_t k, bool transposed) {
      const MatrixView stored = MatrixView::of(data + start(v, k), v.dim(-2), v.dim(-1));
      return transposed ? stored.transposed() : stored;
    };
    const auto add = [&](size_t k, bool transposed, const MatrixView& p, const MatrixView& q) {
      if (gradients.inputs[k] == nullptr) return;
      add_product(transposed ? q.transposed() : p, transposed ? p.transposed() : q,
                  gradients.inputs[k] + start(context.in(k), k), context.in(k).dim(-1));
    };
    const MatrixView a = view(context.in(0), context.in(0).as<float>(), 0, options.transpose_a());
    const MatrixView b = view(context.in(1), context.in(1).as<float>(), 1, options.transpose_b());
    const MatrixView dy = view(context.out(), gradients.outputs[0], 2, false);
    add(0, options.transpose_a(), dy, b.transposed());
    add(1, options.transpose_b(), a.transposed(), dy);
  };
  return [=](const Gradients& gradients) {
    loop.for_each_row([&](StridedLoop::Offsets at) {
      for (int64_t i = 0; i < loop.row_length(); ++i) {
        one_product(gradients, at);
        std::ranges::transform(at, loop.row_steps(), at.begin(), std::plus<>());
      }
    });
  };
}

}  // namespace

std::vector<GradientRule> reduction_gradients() {
  return {
      {Op::SUM, sum_or_mean},
      {Op::MEAN, sum_or_mean},
      {Op::REDUCE_MAX, extreme},
      {Op::REDUCE_MIN, extreme},
      {Op::SOFTMAX, softmax},
      {Op::LOG_SOFTMAX, log_softmax},
      {Op::L2_NORMALIZATION, l2_normalization},
      {Op::LOCAL_RESPONSE_NORMALIZATION, local_response},
      {Op::BATCH_MATMUL, batch_matmul},
  };
}

}  // namespace pare
