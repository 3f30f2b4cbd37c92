#pragma once

#include <xnnpack.h>

#include <map>
#include <memory>
#include <vector>

#include "runtime/interpreter/delegate.h"

namespace pare::xnnpack {

// XNNPACK's weights cache for one runtime. It keeps each layer's packed weights in the graph's
// cache too, where the runtime that is made after a resize finds them.
class PackedWeights {
 public:
  PackedWeights();
  PackedWeights(const PackedWeights&) = delete;
  PackedWeights& operator=(const PackedWeights&) = delete;

  // XNNPACK names a layer by the addresses of its constants. Each layer must have a bias of its
  // own.
  void add_layer(const void* bias, const GraphView& graph, NodeId node);
  xnn_weights_cache_t provider() { return &provider_; }

 private:
  using Block = std::shared_ptr<AlignedBytes>;
  // By XNNPACK's seed, which stands for the layout.
  using Layouts = std::map<uint32_t, Block>;

  size_t look_up(const xnn_weights_cache_look_up_key& key);
  void* reserve(size_t bytes) noexcept;
  size_t insert(const xnn_weights_cache_look_up_key& key, void* packed);

  xnn_weights_cache_provider provider_{};
  std::map<const void*, std::shared_ptr<Layouts>> layers_;
  // The layer that was looked up last. Those that never look are not worth keeping.
  const void* asked_ = nullptr;
  // All that the runtime points into. The last is the one that was reserved last.
  std::vector<Block> used_;
};

}  // namespace pare::xnnpack
