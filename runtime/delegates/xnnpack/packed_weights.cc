#include "runtime/delegates/xnnpack/packed_weights.h"

#include <bit>

#include "runtime/base/system.h"

namespace pare::xnnpack {
namespace {

constexpr size_t kNotFound = SIZE_MAX;

PackedWeights& self(void* context) { return *static_cast<PackedWeights*>(context); }

}  // namespace

// What XNNPACK calls an offset is here the address itself, since blocks never move.
PackedWeights::PackedWeights() {
  using Key = const xnn_weights_cache_look_up_key*;
  provider_ = {
      .context = this,
      .look_up = [](void* context, Key key) { return self(context).look_up(*key); },
      .reserve_space = [](void* context, size_t bytes) { return self(context).reserve(bytes); },
      .look_up_or_insert = [](void* context, Key key, void* packed,
                              size_t) { return self(context).insert(*key, packed); },
      .is_finalized = [](void*) { return true; },
      .offset_to_addr = [](void*, size_t offset) { return std::bit_cast<void*>(offset); },
      .delete_cache = [](void*) { return xnn_status_success; }};
}

void PackedWeights::add_layer(const void* bias, const GraphView& graph, NodeId node) {
  layers_[bias] = graph.cache_for(node).get<Layouts>({node}, [] { return Layouts(); });
}

size_t PackedWeights::look_up(const xnn_weights_cache_look_up_key& key) {
  asked_ = key.bias;
  const auto layer = layers_.find(key.bias);
  if (layer == layers_.end() || !layer->second->contains(key.seed)) return kNotFound;
  return std::bit_cast<size_t>(used_.emplace_back(layer->second->at(key.seed))->data());
}

void* PackedWeights::reserve(size_t bytes) noexcept {
  try {
    std::byte* data = used_.emplace_back(std::make_shared<AlignedBytes>(bytes))->data();
    advise_huge_pages(data, bytes);
    populate_pages(data, bytes);
    return data;
  } catch (const std::exception&) {
    return nullptr;  // XNNPACK then reports that it is out of memory
  }
}

size_t PackedWeights::insert(const xnn_weights_cache_look_up_key& key, void* packed) {
  if (packed == nullptr) return look_up(key);  // a convolution inserts what it has just found
  const auto layer = layers_.find(key.bias);
  if (layer != layers_.end() && key.bias == asked_) (*layer->second)[key.seed] = used_.back();
  return std::bit_cast<size_t>(packed);
}

}  // namespace pare::xnnpack
