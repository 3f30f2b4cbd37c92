#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/ops/op.h"

namespace pare {

// Every op that the reference backend runs.
const std::vector<OpDef>& all_ops();
// Null for an op that can be edited and saved, but not run.
const OpDef* find_op(const Node& node);

// `def.infer`, with the checks that all ops share.
void infer(const OpDef& def, const OpContext& context);

// `def.prepare`, except that a pure op with nothing to compute does nothing. Its loops and tables
// could be huge all the same.
Kernel prepare(const OpDef& def, const OpContext& context);
// Whether all that the node does is to give outputs that follow from its inputs.
bool is_pure(const Node& node);

// Runs one node once. `outputs` give the declared types and quantization; shapes are inferred.
std::vector<Array> evaluate(const Node& node, std::span<const Tensor* const> inputs,
                            std::span<const Tensor* const> outputs);

// One table per family of ops, each in the file of that name.
std::vector<OpDef> audio_ops();
std::vector<OpDef> binary_ops();
std::vector<OpDef> block_ops();
std::vector<OpDef> composite_ops();
std::vector<OpDef> control_flow_ops();
std::vector<OpDef> conversion_ops();
std::vector<OpDef> convolution_ops();
std::vector<OpDef> detection_ops();
std::vector<OpDef> gather_ops();
std::vector<OpDef> join_ops();
std::vector<OpDef> lstm_ops();
std::vector<OpDef> matmul_ops();
std::vector<OpDef> normalization_ops();
std::vector<OpDef> pad_ops();
std::vector<OpDef> pooling_ops();
std::vector<OpDef> reduction_ops();
std::vector<OpDef> resize_ops();
std::vector<OpDef> resource_ops();
std::vector<OpDef> rnn_ops();
std::vector<OpDef> search_ops();
std::vector<OpDef> shape_ops();
std::vector<OpDef> slice_ops();
std::vector<OpDef> svdf_ops();
std::vector<OpDef> transposed_and_3d_ops();
std::vector<OpDef> unary_ops();

}  // namespace pare
