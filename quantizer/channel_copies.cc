#include "quantizer/channel_copies.h"

#include "quantizer/channel_chain.h"
#include "quantizer/weights.h"

namespace pare {
namespace {

// A channel, and then the places of its copies.
using Family = std::vector<int64_t>;

// A chain's weights.
class Channels {
 public:
  Channels(const Subgraph& graph, const ChannelChain& chain)
      : chain_(chain), mixer_(RealLayer::read(graph, graph.nodes[chain.mixer])) {
    for (const NodeId id : chain.makers) makers_.push_back(RealLayer::read(graph, graph.nodes[id]));
  }

  int64_t count() const { return makers_[0].weights.rows; }

  bool is_read(int64_t channel) const { return zeros_reading(channel) < readers_of_one(); }

  // The channels that were removed from `original`. Zeros that the user's model has must stay.
  std::vector<int64_t> free_places(const Channels& original) const {
    std::vector<int64_t> places;
    for (int64_t c = 0; c < count(); ++c) {
      if (!is_read(c) && !original.has_zeros(c)) places.push_back(c);
    }
    return places;
  }

  // `step` is that of the first maker's output.
  void spread(const Family& places, float step) {
    const auto copies = static_cast<float>(places.size());
    for (size_t i = places.size(); i-- > 0;) {
      for (RealLayer& maker : makers_) {
        std::ranges::copy(maker.row(places[0]), maker.row(places[i]).begin());
        maker.bias[places[i]] = maker.bias[places[0]];
      }
      makers_[0].bias[places[i]] += step * ((static_cast<float>(i) + 0.5F) / copies - 0.5F);
      std::vector<float>& weights = mixer_.weights.values;
      for (size_t first = 0; first < weights.size(); first += count())
        weights[first + places[i]] = weights[first + places[0]] / copies;
    }
  }

  void write(Subgraph& graph) const {
    for (size_t i = 0; i < makers_.size(); ++i)
      makers_[i].write(graph, graph.nodes[chain_.makers[i]]);
    mixer_.write(graph, graph.nodes[chain_.mixer]);
  }

 private:
  bool has_zeros(int64_t channel) const {
    const auto makes_with_zeros = [&](const RealLayer& maker) {
      return std::ranges::count(maker.row(channel), 0.0F) > 0;
    };
    return zeros_reading(channel) > 0 || std::ranges::any_of(makers_, makes_with_zeros);
  }
  int64_t readers_of_one() const { return std::ssize(mixer_.weights.values) / count(); }
  int64_t zeros_reading(int64_t channel) const {
    int64_t zeros = 0;
    for (int64_t i = 0; i < readers_of_one(); ++i)
      zeros += mixer_.weights.values[i * count() + channel] == 0;
    return zeros;
  }

  const ChannelChain& chain_;
  std::vector<RealLayer> makers_;
  RealLayer mixer_;
};

float step_of(const TensorStatistics& seen) { return Grid::covering(seen.range()).scale; }

// What rounding does to the output if a channel is there several times. The copies' errors cancel
// in the first layer's output, and are unrelated in the others.
struct Harm {
  double cancelling = 0;
  double unrelated = 0;

  double with(double copies) const { return cancelling / (copies * copies) + unrelated / copies; }
};

// By channel.
std::vector<Harm> harms_in(const std::vector<const TensorStatistics*>& outputs) {
  std::vector<Harm> harms(outputs[0]->effects.size());
  for (const TensorStatistics* output : outputs) {
    const double step = step_of(*output);
    for (size_t c = 0; c < harms.size(); ++c) {
      double& sum = output == outputs[0] ? harms[c].cancelling : harms[c].unrelated;
      sum += output->effects[c] * step * step;
    }
  }
  return harms;
}

// For each channel that is read: itself, and the free places that it gets.
std::vector<Family> share_out(const std::vector<int64_t>& free, const Channels& channels,
                              const std::vector<Harm>& harms) {
  std::vector<Family> families;
  for (int64_t c = 0; c < channels.count(); ++c) {
    if (channels.is_read(c)) families.push_back({c});
  }
  if (families.empty()) return {};
  const auto gain_of_another = [&](const Family& family) {
    const auto copies = static_cast<double>(family.size());
    return harms[family[0]].with(copies) - harms[family[0]].with(copies + 1);
  };
  for (const int64_t place : free)
    std::ranges::max_element(families, {}, gain_of_another)->push_back(place);
  return families;
}

void spread(const std::vector<Family>& families, const ChannelChain& chain, float step,
            Subgraph& graph) {
  Channels channels(graph, chain);
  for (const Family& family : families) channels.spread(family, step);
  channels.write(graph);
}

// `values` has one for each channel, or none.
template <typename Value>
void repeat_for_copies(const std::vector<Family>& families, std::vector<Value>& values) {
  if (values.empty()) return;
  for (const Family& family : families) {
    for (const int64_t place : family) values[place] = values[family[0]];
  }
}

int fill_dead_channels(Subgraph& graph, const Subgraph& source, const ChannelChain& chain,
                       std::vector<TensorStatistics>& statistics,
                       std::optional<Unshrunk>& unshrunk) {
  std::vector<const TensorStatistics*> outputs;
  for (const NodeId id : chain.makers) {
    outputs.push_back(&statistics[graph.nodes[id].outputs[0]]);
    if (outputs.back()->effects.empty()) return 0;
  }
  const Channels channels(graph, chain);
  const std::vector<int64_t> free = channels.free_places(Channels(source, chain));
  if (free.empty()) return 0;
  const std::vector<Family> families = share_out(free, channels, harms_in(outputs));
  if (families.empty()) return 0;
  const float step = step_of(*outputs[0]);
  spread(families, chain, step, graph);
  if (unshrunk) spread(families, chain, step, unshrunk->model.main());
  for (const TensorId id : chain.tensors) {
    repeat_for_copies(families, statistics[id].channels);
    if (!unshrunk || !unshrunk->scales.contains(id)) continue;
    repeat_for_copies(families, unshrunk->scales[id].factors);
    repeat_for_copies(families, unshrunk->scales[id].offsets);
  }
  return static_cast<int>(free.size());
}

}  // namespace

bool has_room_for_copies(const Subgraph& graph, const Subgraph& source,
                         const NodeRecipes& recipes) {
  // Fewer copies than one in this many channels change too little to be worth a trial.
  constexpr int64_t kChannelsPerCopy = 16;
  return std::ranges::any_of(ChannelChain::all_in(graph, recipes), [&](const ChannelChain& chain) {
    const Channels channels(graph, chain);
    const auto free = std::ssize(channels.free_places(Channels(source, chain)));
    return free * kChannelsPerCopy >= channels.count();
  });
}

int copy_sensitive_channels(Subgraph& graph, const Subgraph& source, const NodeRecipes& recipes,
                            std::vector<TensorStatistics>& statistics,
                            std::optional<Unshrunk>& unshrunk) {
  int copies = 0;
  for (const ChannelChain& chain : ChannelChain::all_in(graph, recipes))
    copies += fill_dead_channels(graph, source, chain, statistics, unshrunk);
  return copies;
}

}  // namespace pare
