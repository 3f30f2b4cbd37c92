#include "runtime/delegates/simd/schedule.h"

#include <numeric>

#include "runtime/base/limits.h"
#include "runtime/base/stopwatch.h"
#include "runtime/interpreter/arena_planner.h"

namespace pare::simd {
namespace {

// Of the second cache, for all the bands of a chain.
constexpr int64_t kBandBytes = 560 << 10;
// Smaller images stay in the cache anyway.
constexpr int64_t kCachedBytes = 450 << 10;
// For writing out to the last cache and reading back, and for moving rows inside the second.
constexpr double kSpilledBytesPerCycle = 24;
constexpr double kMovedBytesPerCycle = 10;
// For starting on a plane.
constexpr double kCyclesPerPlane = 20;

// Less work is not worth waking a thread for.
constexpr double kCyclesPerThread = 6000;

// Bands start at multiples of this many rows, if few enough of them fill whole cache lines. The
// rows of a sequence, which are single pixels, always do.
int32_t row_step(const Image& image) {
  const int32_t rows = kCellsPerLine / std::gcd(image.width, kCellsPerLine);
  return rows <= 4 || image.width == 1 ? rows : 1;
}

// Piece `index` of `count`, cut at multiples of `step`.
Range share_of(int32_t size, int32_t step, int64_t index, int32_t count) {
  const auto cut = [&](int64_t i) {
    return static_cast<int32_t>(std::min<int64_t>(divide_up(size, step) * i / count * step, size));
  };
  return {cut(index), cut(index + 1)};
}

int64_t span_of(const Window& window) { return (window.size - 1) * int64_t{window.dilation} + 1; }

Range rows_read(const Window& window, Range rows, int32_t height) {
  const auto inside = [&](int64_t row) {
    return static_cast<int32_t>(std::clamp<int64_t>(row, 0, height));
  };
  return {inside(window.position(rows.begin, 0)),
          inside(window.position(rows.end - 1, window.size - 1) + 1)};
}

}  // namespace

class Schedule::Planner {
 public:
  Planner(const Program& program, int threads)
      : program_(program),
        order_(program.order()),
        readers_(program.layers.size()),
        whole_(program.layers.size(), -1),
        hosts_(program.layers.size()) {
    for (const LayerId id : order_) {
      for (const LayerId input : layer(id).inputs) ++readers_[input];
      if (layer(id).joins_inputs) host_inputs(id);
    }
    const std::vector<size_t> ends = choose_chains();
    for (size_t begin = 0; begin < order_.size(); begin = ends[begin])
      plan_stage({&order_[begin], ends[begin] - begin}, threads);
  }

  std::vector<Stage> place_in(Memory& memory, std::span<Cell>& arena) {
    const ArenaPlan plan = plan_arena(lifetimes_);
    const size_t margin = round_up(program_.slack, kCellsPerLine);
    require(plan.bytes <= limits::kArenaBytes,
            "its tensors need {} MiB on the simd backend. Try the xnnpack backend",
            plan.bytes >> 20);
    arena = memory.allocate<Cell>(plan.bytes / sizeof(Cell) + 2 * margin);
    for (size_t i = 0; i < buffers_.size(); ++i) {
      buffers_[i].view.data =
          &arena[margin + plan.offsets[buffers_[i].lifetime] / sizeof(Cell) + buffers_[i].offset];
    }
    std::vector<Stage> stages;
    for (const std::vector<Task>& tasks : stages_) {
      // Stages of one task need no meeting of the threads between them.
      if (stages.empty() || stages.back().size() > 1 || tasks.size() > 1)
        stages.emplace_back(tasks.size());
      for (size_t i = 0; i < tasks.size(); ++i)
        std::ranges::move(calls_of(tasks[i]), std::back_inserter(stages.back()[i]));
    }
    return stages;
  }

 private:
  using Chain = std::span<const LayerId>;
  struct Buffer {
    View view;
    // Of the memory that it lies in, and the cells before it there.
    size_t lifetime;
    int64_t offset;
  };
  // The join among whose planes a layer is written.
  struct Host {
    LayerId layer;
    int32_t plane;
  };
  struct Turn {
    size_t link;
    Part part;
    Range kept;
  };
  // One thread's share of a chain.
  struct Task {
    Chain chain;
    std::vector<Turn> turns;
    // One per link, or -1 for a layer without storage.
    std::vector<int> buffers;
    int scratch = -1;
  };

  const Layer& layer(LayerId id) const { return program_.layers[id]; }

  void host_inputs(LayerId join) {
    int32_t plane = 0;
    for (const LayerId input : layer(join).inputs) {
      if (!hosts_[input]) hosts_[input] = {join, plane};
      plane += layer(input).image.planes();
    }
  }

  // What the links before the last hold, for a band of `rows` of the last.
  int64_t footprint(Chain chain, int64_t rows) const {
    int64_t bytes = 0;
    for (size_t link = chain.size() - 1; link > 0; --link) {
      const Window& window = *layer(chain[link]).rows;
      const Image& image = layer(chain[link - 1]).image;
      rows = std::min<int64_t>(image.height, (rows - 1) * window.stride + span_of(window));
      bytes += rows * image.row_bytes();
    }
    return bytes;
  }

  // The position after a layer, and after the reader that it must be chained to.
  size_t end_of_unit(size_t position) const {
    return position + (layer(order_[position]).storage == Layer::Storage::kBands ? 2 : 1);
  }

  // Whether the layer at a position can follow the one before it, band by band.
  bool can_link(size_t position) const {
    const LayerId last = order_[position - 1];
    const Layer& next = layer(order_[position]);
    if (hosts_[last] || layer(last).joins_inputs) return false;
    return readers_[last] == 1 && layer(last).splits_rows && next.rows && next.inputs[0] == last;
  }

  // The cycles that a chain loses to memory: on the seams of its bands, and on an image, bands
  // or weights that outgrow the cache.
  double overhead(Chain chain) const {
    const Layer& last = layer(chain.back());
    const auto spill = [](int64_t bytes, int64_t room) {
      return static_cast<double>(std::max<int64_t>(bytes - room, 0)) / kSpilledBytesPerCycle;
    };
    const int32_t rows = band_rows(chain, last.image.height);
    double per_band = spill(footprint(chain, rows), kBandBytes);
    int64_t weight_bytes = 0;
    for (const LayerId id : chain) weight_bytes += layer(id).weight_bytes;
    per_band += spill(weight_bytes, kCachedBytes);
    for (size_t link = 1; link < chain.size(); ++link) {
      const Window& window = *layer(chain[link]).rows;
      const Image& image = layer(chain[link - 1]).image;
      const int64_t kept = std::max<int64_t>(span_of(window) - window.stride, 0);
      per_band += static_cast<double>(kept * image.row_bytes()) / kMovedBytesPerCycle +
                  kCyclesPerPlane * image.planes();
    }
    return per_band * (divide_up(last.image.height, rows) - 1) +
           static_cast<double>(chain.size() - 1) + spill(footprint(chain, rows), kBandBytes) +
           (last.storage == Layer::Storage::kNone ? 0 : spill(last.image.bytes(), kCachedBytes));
  }

  // For each position, where the best chain from there ends.
  std::vector<size_t> choose_chains() const {
    constexpr size_t kLongestChain = 12;
    const size_t count = order_.size();
    std::vector<size_t> ends(count);
    std::vector<double> least(count + 1);
    for (size_t begin = count; begin-- > 0;) {
      for (size_t end = end_of_unit(begin);; end = end_of_unit(end)) {
        const double total = overhead({&order_[begin], end - begin}) + least[end];
        if (ends[begin] == 0 || total < least[begin]) {
          ends[begin] = end;
          least[begin] = total;
        }
        if (end == count || end - begin >= kLongestChain || !can_link(end)) break;
      }
    }
    return ends;
  }

  // Nearly as many rows as fit, with few idle lanes in the last vector.
  int32_t band_rows(Chain chain, int32_t all_rows) const {
    if (footprint(chain, all_rows) <= kBandBytes) return all_rows;
    const Image& image = layer(chain.back()).image;
    int32_t most = std::min(all_rows, divide_up(3 * kCellsPerLine, image.width));
    while (most < std::min(all_rows, 1 << 10) && footprint(chain, most + 1) <= kBandBytes) ++most;
    const auto vectors = [&](int32_t rows) {
      const auto cost = [&](int64_t band) {
        return band == 0 ? 0 : 4 * divide_up(band * image.width, kCellsPerLine) + 1;
      };
      return all_rows / rows * cost(rows) + cost(all_rows % rows);
    };
    int32_t best = most;
    for (int32_t rows = most; rows > most / 2; --rows) {
      if (vectors(rows) < vectors(best)) best = rows;
    }
    return best;
  }

  // Each band works back from the last link's rows to those that each earlier link must add.
  std::vector<Turn> turns_of(Chain chain, Part part) const {
    std::vector<Turn> turns;
    std::vector<int32_t> done(chain.size());
    const int32_t band = band_rows(chain, part.rows.size());
    for (int32_t top = part.rows.begin; top < part.rows.end; top += band) {
      const size_t first_turn = turns.size();
      turns.push_back(
          {chain.size() - 1, {part.planes, {top, std::min(top + band, part.rows.end)}}});
      for (size_t link = chain.size() - 1; link-- > 0;) {
        const Image& image = layer(chain[link]).image;
        const Range needed =
            rows_read(*layer(chain[link + 1]).rows, turns.back().part.rows, image.height);
        if (needed.end <= done[link]) break;
        const Layer& current = layer(chain[link]);
        const int32_t step = std::max(current.storage == Layer::Storage::kAny ? row_step(image) : 1,
                                      current.row_step);
        const Range fresh{std::max(done[link], needed.begin / step * step),
                          std::min(round_up(needed.end, step), image.height)};
        if (fresh.size() == 0) break;
        turns.push_back({link,
                         {{0, image.planes()}, fresh},
                         {std::min(needed.begin, fresh.begin), fresh.begin}});
        done[link] = fresh.end;
      }
      std::reverse(turns.begin() + static_cast<ptrdiff_t>(first_turn), turns.end());
    }
    return turns;
  }

  int add_buffer(const Image& image, int64_t kept_rows, int64_t rows) {
    const int64_t kept_cells = round_up(kept_rows * image.width, kCellsPerLine);
    const ptrdiff_t stride = plane_stride(kept_cells + rows * image.width);
    const int stage = static_cast<int>(stages_.size());
    buffers_.push_back({{nullptr, stride, 0, image.width}, lifetimes_.size(), kept_cells});
    lifetimes_.push_back({image.planes() * stride * sizeof(Cell), stage, stage});
    return static_cast<int>(buffers_.size()) - 1;
  }

  // The buffer for all of a layer's image, which then lasts at least until this stage.
  int use_whole(LayerId id) {
    if (whole_[id] < 0 && hosts_[id]) {
      const int host = use_whole(hosts_[id]->layer);
      Buffer part = buffers_[host];
      part.offset += hosts_[id]->plane * part.view.stride;
      whole_[id] = static_cast<int>(buffers_.size());
      buffers_.push_back(part);
    }
    if (whole_[id] < 0) whole_[id] = add_buffer(layer(id).image, 0, layer(id).image.height);
    lifetimes_[buffers_[whole_[id]].lifetime].last = static_cast<int>(stages_.size());
    return whole_[id];
  }

  std::vector<Part> share_out(Chain chain, int threads) const {
    const Layer& last = layer(chain.back());
    const Image& image = last.image;
    double cycles = 0;
    for (const LayerId id : chain) cycles += layer(id).cycles;
    const auto count = static_cast<int>(std::clamp<double>(cycles / kCyclesPerThread, 1, threads));
    // Rows keep a thread's data in its own cache, but short ones leave lanes idle.
    constexpr int32_t kPixelsPerThread = 256;
    const bool by_planes = chain.size() == 1 && last.plane_step > 0 &&
                           image.pixels() < kPixelsPerThread * count &&
                           image.planes() >= last.plane_step * count;
    std::vector<Part> parts;
    const Part all{{0, image.planes()}, {0, image.height}};
    if (!by_planes && !last.splits_rows) return {all};
    for (int i = 0; i < count; ++i) {
      Part part = all;
      if (by_planes) {
        part.planes = share_of(image.planes(), last.plane_step, i, count);
      } else {
        const int32_t step = row_step(image);
        const bool keeps_step = image.width == 1 || image.height >= 8 * step * count;
        part.rows =
            share_of(image.height, std::max(keeps_step ? step : 1, last.row_step), i, count);
      }
      if (part.rows.size() > 0) parts.push_back(part);
    }
    return parts;
  }

  void plan_stage(Chain chain, int threads) {
    for (const LayerId id : chain) {
      for (const LayerId input : layer(id).inputs) {
        if (whole_[input] >= 0) use_whole(input);
      }
    }
    const Layer& last = layer(chain.back());
    if (last.storage != Layer::Storage::kNone) use_whole(chain.back());
    std::vector<Task> tasks;
    for (const Part& part : share_out(chain, threads)) {
      Task& task = tasks.emplace_back(Task{chain, turns_of(chain, part)});
      for (size_t link = 0; link + 1 < chain.size(); ++link) {
        int32_t kept = 0;
        int32_t rows = 0;
        for (const Turn& turn : task.turns) {
          if (turn.link != link) continue;
          kept = std::max(kept, turn.kept.size());
          rows = std::max(rows, turn.part.rows.size());
        }
        task.buffers.push_back(add_buffer(layer(chain[link]).image, kept, rows));
      }
      task.buffers.push_back(whole_[chain.back()]);
      int64_t scratch_cells = 0;
      for (const LayerId id : chain)
        scratch_cells = std::max(scratch_cells, layer(id).scratch_cells);
      if (scratch_cells > 0)
        task.scratch = add_buffer({}, 0, round_up(scratch_cells, kCellsPerLine));
    }
    stages_.push_back(std::move(tasks));
  }

  std::vector<Call> calls_of(const Task& task) const {
    std::vector<View> views;
    for (const int buffer : task.buffers)
      views.push_back(buffer < 0 ? View() : buffers_[buffer].view);
    std::vector<Call> calls;
    for (const auto& [link, part, kept] : task.turns) {
      const Layer& current = layer(task.chain[link]);
      const View previous = views[link];
      if (link + 1 < task.chain.size()) views[link].first_row = part.rows.begin;
      Job job{{}, views[link], part, current.finish};
      if (task.scratch >= 0) job.scratch = buffers_[task.scratch].view.data;
      for (const LayerId input : current.inputs)
        job.inputs.push_back(whole_[input] >= 0 ? buffers_[whole_[input]].view : views[link - 1]);
      if (current.prepare) current.prepare(job);
      calls.push_back({&current, std::move(job), kept, previous});
    }
    return calls;
  }

  const Program& program_;
  std::vector<LayerId> order_;
  std::vector<int> readers_;
  // For each layer, the buffer that holds all of its image, or -1.
  std::vector<int> whole_;
  std::vector<std::optional<Host>> hosts_;
  std::vector<Buffer> buffers_;
  std::vector<Lifetime> lifetimes_;
  std::vector<std::vector<Task>> stages_;
};

Schedule::Schedule(Program program, const ThreadPool& pool)
    : program_(std::move(program)), pool_(pool) {
  stages_ = Planner(program_, pool.threads()).place_in(program_.memory, arena_);
}

void Schedule::Call::operator()(int32_t batch_index) const {
  const size_t bytes = sizeof(Cell) * kept.size() * previous.width;
  for (int32_t plane = 0; bytes > 0 && plane < job.part.planes.end; ++plane)
    std::memmove(job.output.at(plane, kept.begin), previous.at(plane, kept.begin), bytes);
  layer->run(job, batch_index);
}

template <typename Invoke>
void Schedule::run_stages(Invoke invoke) const {
  for (int32_t batch_index = 0; batch_index < program_.batch; ++batch_index) {
    for (const Stage& stage : stages_) {
      const auto run_task = [&](size_t task) {
        for (const Call& call : stage[task]) invoke(call, batch_index, task);
      };
      // As in XNNPACK. Here it also keeps stale cells in idle lanes from costing time.
      pool_.for_each(stage.size(), run_task, PTHREADPOOL_FLAG_DISABLE_DENORMALS);
    }
  }
}

void Schedule::run() const {
  run_stages([](const Call& call, int32_t batch_index, size_t) { call(batch_index); });
}

void Schedule::profile(std::map<NodeId, double>& milliseconds) const {
  for (const Layer& layer : program_.layers) milliseconds.try_emplace(layer.node);
  run_stages([&](const Call& call, int32_t batch_index, size_t task) {
    const Stopwatch watch;
    call(batch_index);
    if (task == 0) milliseconds[call.layer->node] += watch.milliseconds();
  });
}

}  // namespace pare::simd
