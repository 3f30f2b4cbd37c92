#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.h"

// A file may have several ways in, each a signature with a subgraph of its own. They often share
// weights. Most of Pare works on the main graph, and these bring the others there.
namespace pare {

std::vector<std::string> signature_keys(const Model& model);

// The model with this signature's graph as its main graph, and no other signature. Inputs and
// outputs are in the order of their sorted keys. Fails, listing the keys, if there is no such one.
Model with_signature_as_main(Model model, const std::string& key);

// The subgraphs that a user can call: the main graph, then those of the signatures.
std::vector<int32_t> entry_graphs(const Model& model);

// The model with one of those as its main graph, and its signatures alone.
Model with_entry_as_main(Model model, int32_t entry);

// One model with the signature of each of these, which have one each. The first stays main.
Model combine_signatures(std::vector<Model> models);

// A model whose main graph holds all entry graphs side by side, with their inputs and outputs one
// after the other. Equal weights become one tensor, so whatever changes them keeps them shared.
// Its one signature names each end "KEY/NAME" if the model has several.
Model join_signatures(const Model& model);

// The reverse. `joined` may have been changed in any way that keeps the order of its inputs, its
// outputs and its nodes with side effects.
Model split_signatures(Model joined, const Model& original);

}  // namespace pare
