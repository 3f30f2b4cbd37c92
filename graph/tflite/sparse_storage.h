#pragma once

#include "runtime/model/model.h"

// How zeros are stored. Both functions keep every weight bit for bit, and change tensor ids.
namespace pare {

// Makes every sparse tensor a plain constant, and removes the nodes that unpacked it.
void store_dense(Model& model);

// The nodes behind which a constant may be stored sparse.
enum class Unpacking { kNone, kDensify, kDensifyAndQuantize };
// Answers for each tensor of a dense graph.
using UnpackingRule = std::vector<Unpacking> (*)(const Subgraph& graph, bool is_main);

// Gives each constant that `rule` allows its smallest encoding, which may be the dense one. uint8
// weights can be sparse only if all of them lie within [-128, 127] of their zero point, and int8
// weights only if their zero point is 0.
void store_sparse(Model& model, UnpackingRule rule);

}  // namespace pare
