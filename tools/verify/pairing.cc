#include "tools/verify/pairing.h"

#include <algorithm>

#include "converter/pipeline/pipeline.h"
#include "graph/signatures.h"

namespace pare {
namespace {

// The keys of a signature's inputs, and then of its outputs.
std::vector<std::string> keys_of(const Signature& signature) {
  std::vector<std::string> keys;
  for (const NamedTensor& input : signature.inputs) keys.push_back("in " + input.name);
  for (const NamedTensor& output : signature.outputs) keys.push_back("out " + output.name);
  std::ranges::sort(keys);
  return keys;
}

// Two converters put the inputs and outputs of one signature in different orders.
void align_by_keys(Model& model, Model& other) {
  if (model.signatures.size() != 1 || other.signatures.size() != 1 ||
      keys_of(model.signatures[0]) != keys_of(other.signatures[0]))
    return;
  const std::string key = model.signatures[0].key;
  const std::string other_key = other.signatures[0].key;
  model = with_signature_as_main(std::move(model), key);
  other = with_signature_as_main(std::move(other), other_key);
}

Pairing pair_up(Model model, const std::string& signature, const PairingRequest& request) {
  const Counterpart counterpart = request.counterpart();
  if (counterpart == Counterpart::kRecording) return {.side = {std::move(model), request.backend}};
  const std::string& path = request.other_path.empty() ? request.model_path : request.other_path;
  SourceOptions options = request.source;
  if (!signature.empty()) options.signature = signature;
  Model other = model;
  if (counterpart == Counterpart::kSource) other = load_source_of(model, path, options);
  if (counterpart == Counterpart::kOtherModel) {
    other = load_model(path, options);
    align_by_keys(model, other);
  }
  return {.signature = signature,
          .side = {std::move(model), request.backend},
          .other = Side{std::move(other), {request.other_backend, request.backend.threads}}};
}

}  // namespace

Counterpart PairingRequest::counterpart() const {
  if (!recording.empty()) return Counterpart::kRecording;
  if (!is_tflite_file(other_path.empty() ? model_path : other_path)) return Counterpart::kSource;
  return other_path.empty() ? Counterpart::kOtherBackend : Counterpart::kOtherModel;
}

std::vector<Pairing> load_pairings(const PairingRequest& request) {
  if (!request.recording.empty())
    return {pair_up(load_model_to_run(request.model_path, request.source), "", request)};
  const Model model = load_model(request.model_path, request.source);
  if (model.signatures.size() < 2) return {pair_up(model, "", request)};
  std::vector<Signature> signatures = model.signatures;
  std::ranges::stable_sort(signatures, {}, &Signature::subgraph);
  std::vector<Pairing> pairings;
  for (const Signature& signature : signatures) {
    Model chosen = with_context(request.model_path,
                                [&] { return with_signature_as_main(model, signature.key); });
    pairings.push_back(pair_up(std::move(chosen), signature.key, request));
  }
  return pairings;
}

}  // namespace pare
