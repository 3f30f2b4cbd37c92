#include "tools/html/graph_picture.h"

#include <algorithm>
#include <map>

#include "tools/report/output.h"

namespace pare {
namespace {

constexpr double kBoxWidth = 150;
constexpr double kBoxHeight = 32;
constexpr double kColumnPitch = 166;
constexpr double kRowPitch = 46;
constexpr size_t kLabelLength = 21;
constexpr const char* kEndColour = "#e2e6ed";

struct NodeBox {
  std::string label;
  std::string detail;
  std::string tooltip;
  std::string colour;
  std::vector<size_t> sources;
  size_t row = 0;
  // Of its centre, from the picture's middle.
  double x = 0;

  double top() const { return static_cast<double>(row) * kRowPitch; }
};

std::vector<NodeBox> boxes_of(const Subgraph& graph, const std::vector<PaintedNode>& nodes) {
  std::vector<NodeBox> boxes;
  std::map<TensorId, size_t> writers;
  const auto add = [&](NodeBox box, const std::vector<TensorId>& reads, TensorId shown) {
    for (const TensorId id : reads) {
      if (!writers.contains(id)) continue;
      box.sources.push_back(writers[id]);
      box.row = std::max(box.row, boxes[writers[id]].row + 1);
    }
    if (shown != kAbsent) {
      const Tensor& tensor = graph.tensors[shown];
      box.detail = name_of(tensor.type) + to_string(tensor.signature());
      box.tooltip = tensor.name;
    }
    boxes.push_back(std::move(box));
  };
  for (const TensorId id : graph.inputs) {
    writers[id] = boxes.size();
    add({.label = graph.tensors[id].name, .colour = kEndColour}, {}, id);
  }
  for (const auto& [id, colour] : nodes) {
    const Node& node = graph.nodes[id];
    add({.label = op_name(node), .colour = colour}, node.inputs,
        node.outputs.empty() ? kAbsent : node.outputs[0]);
    for (const TensorId output : node.outputs) writers[output] = boxes.size() - 1;
  }
  for (const TensorId id : graph.outputs) {
    if (writers.contains(id))
      add({.label = graph.tensors[id].name, .colour = kEndColour}, {id}, id);
  }
  return boxes;
}

// Puts each box below the middle of its sources, and moves neighbours apart.
void lay_out(std::vector<NodeBox>& boxes) {
  std::map<size_t, std::vector<NodeBox*>> rows;
  for (NodeBox& box : boxes) rows[box.row].push_back(&box);
  for (auto& [number, row] : rows) {
    for (NodeBox* box : row) {
      for (const size_t source : box->sources)
        box->x += boxes[source].x / static_cast<double>(box->sources.size());
    }
    std::ranges::stable_sort(row, {}, &NodeBox::x);
    double pushed = 0;
    for (size_t i = 1; i < row.size(); ++i) {
      const double overlap = std::max(row[i - 1]->x + kColumnPitch - row[i]->x, 0.0);
      row[i]->x += overlap;
      pushed += overlap;
    }
    for (NodeBox* box : row) box->x -= pushed / static_cast<double>(row.size());
  }
}

// An edge that would pass behind the boxes between its ends swings out to the side.
std::string draw_edge(const NodeBox& from, const NodeBox& to) {
  const bool swings = to.row > from.row + 1 && std::abs(from.x - to.x) < kBoxWidth / 2;
  const double side = swings ? kBoxWidth / 2 : 0;
  const double bulge = swings ? kBoxWidth / 4 : 0;
  const double start = from.top() + (swings ? kBoxHeight / 2 : kBoxHeight);
  const double end = to.top() + (swings ? kBoxHeight / 2 : 0);
  const double bend = swings ? start : end - (kRowPitch - kBoxHeight);
  return fmt::format(R"(<path class="edge" d="M{:.0f} {}C{:.0f} {} {:.0f} {} {:.0f} {}"/>)",
                     from.x + side, start, from.x + side + bulge, swings ? start : end,
                     to.x + side + bulge, swings ? end : bend, to.x + side, end);
}

std::string draw_box(const NodeBox& box) {
  return fmt::format(
      R"svg(<g class="node" text-anchor="middle" transform="translate({:.0f} {})">)svg"
      R"(<title>{}</title><rect x="{}" width="{}" height="{}" rx="6" fill="{}"/>)"
      R"(<text y="14" font-weight="600">{}</text><text y="27">{}</text></g>)"
      "\n",
      box.x, box.top(), markup_text(box.tooltip), -kBoxWidth / 2, kBoxWidth, kBoxHeight, box.colour,
      markup_text(shortened(box.label, kLabelLength)),
      markup_text(shortened(box.detail, kLabelLength + 3)));
}

}  // namespace

std::string draw_graph(const Subgraph& graph, const std::vector<PaintedNode>& nodes) {
  std::vector<NodeBox> boxes = boxes_of(graph, nodes);
  lay_out(boxes);
  double left = 0;
  double right = 0;
  double height = 0;
  std::string edges;
  std::string shapes;
  for (const NodeBox& box : boxes) {
    left = std::min(left, box.x - kBoxWidth / 2);
    right = std::max(right, box.x + kBoxWidth);
    height = std::max(height, box.top() + kRowPitch);
    for (const size_t source : box.sources) edges += draw_edge(boxes[source], box);
    shapes += draw_box(box);
  }
  return fmt::format(
      R"(<svg class="graph" width="{0:.0f}" height="{1}" viewBox="{2:.0f} 0 {0:.0f} {1}">{3}{4}</svg>)",
      right - left, height, left, edges, shapes);
}

}  // namespace pare
