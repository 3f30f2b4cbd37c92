#pragma once

#include "runtime/delegates/hexagon/dsp/hvx.h"

namespace pare::hexagon {

template <typename Byte>
struct Cursor {
  Byte* start;
  int32_t row_step;
  int32_t column_step;

  Byte* at(int32_t row, int32_t column) const {
    return start + row * row_step + column * column_step;
  }
};

// One plane of an instruction that has passed its checks.
struct Job {
  Opcode opcode;
  int32_t rows;
  int32_t columns;
  int32_t length;
  Cursor<uint8_t> output;
  Cursor<const uint8_t> input;
  Cursor<const uint8_t> second;
  const Instruction::Parameters& with;
  const uint8_t* plan;

  template <typename T>
  const T* entries(Table table) const {
    return reinterpret_cast<const T*>(plan + table.offset);
  }
};

// Calls visit(row, column). Taking the job by value tells the compiler that stores leave it alone.
template <typename Visit>
void for_each_point(const Job job, const Visit& visit) {
  for (int32_t row = 0; row < job.rows; ++row) {
    for (int32_t column = 0; column < job.columns; ++column) visit(job, row, column);
  }
}

// Fills the output at each point with make(the input at the same place), a vector at a time.
template <typename Make>
void map_vectors(const Job& whole, const Make& make) {
  for_each_point(whole, [&](const Job& job, int32_t row, int32_t column) {
    const uint8_t* input = job.input.at(row, column);
    store_run(job.output.at(row, column), job.length, [&](int32_t i) { return make(input + i); });
  });
}

void run_fill(const Job& job);
void run_copy(const Job& job);
void run_resize_nearest(const Job& job);
void run_resize_bilinear(const Job& job);

void run_matrix(const Job& job);
void run_pixel_matrix(const Job& job);
void run_sparse_matrix(const Job& job);
void run_depthwise(const Job& job);

void run_max_pool(const Job& job);
void run_summing_pool(const Job& job);

void run_lookup(const Job& job);
void run_common_scale(const Job& job);
void run_product(const Job& job);
void run_extreme(const Job& job);

void run_softmax(const Job& job);
void run_normalize(const Job& job);
void run_search(const Job& job);

}  // namespace pare::hexagon
