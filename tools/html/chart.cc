#include "tools/html/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tools/report/output.h"

namespace pare {
namespace {

constexpr double kWidth = 370;
constexpr double kHeight = 230;
constexpr double kLeft = 48;
constexpr double kRight = kWidth - 20;
constexpr double kTop = 32;
constexpr double kBottom = kHeight - 36;

// Ticks at multiples of a round step.
struct Axis {
  double step = 1;
  int first = 0;
  int last = 1;

  Axis(const std::vector<ChartPoint>& points, double ChartPoint::*coordinate) {
    double low = 0;
    double high = 0;
    for (const ChartPoint& point : points) {
      low = std::min(low, point.*coordinate);
      high = std::max(high, point.*coordinate);
    }
    if (high == low) return;
    const double rough = (high - low) / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough <= 1.001 * power   ? 1
                    : rough <= 2.001 * power ? 2
                    : rough <= 5.001 * power ? 5
                                             : 10);
    first = static_cast<int>(std::floor(low / step));
    last = static_cast<int>(std::ceil(high / step - 1e-3));
  }

  double place(double value, double from, double to) const {
    return from + (to - from) * (value / step - first) / (last - first);
  }
};

// All but the data and the closing tag.
std::string frame_of(const std::string& title, const std::string& x_label, const Axis& x,
                     const Axis& y) {
  std::string svg = fmt::format(
      R"(<svg class="chart" width="{}" height="{}"><text class="title" x="{}" y="18">{}</text>)"
      R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)",
      kWidth, kHeight, kLeft, markup_text(title), (kLeft + kRight) / 2, kHeight - 4,
      markup_text(x_label));
  for (int tick = y.first; tick <= y.last; ++tick) {
    const double level = y.place(tick * y.step, kBottom, kTop);
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)"
                       R"(<text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)",
                       kLeft, level, kRight, kLeft - 6, level + 4, tick * y.step);
  }
  for (int tick = x.first; tick <= x.last; ++tick) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g}</text>)",
                       x.place(tick * x.step, kLeft, kRight), kBottom + 16, tick * x.step);
  }
  return svg;
}

}  // namespace

std::string draw_chart(const std::string& title, const std::string& x_label,
                       std::vector<ChartPoint> points) {
  std::erase_if(points, [](ChartPoint point) { return !std::isfinite(point.x + point.y); });
  std::ranges::sort(points, {}, &ChartPoint::x);
  const Axis x(points, &ChartPoint::x);
  const Axis y(points, &ChartPoint::y);
  std::string svg = frame_of(title, x_label, x, y);
  svg += R"(<polyline class="curve" points=")";
  for (const ChartPoint& point : points) {
    svg += fmt::format("{:.1f},{:.1f} ", x.place(point.x, kLeft, kRight),
                       y.place(point.y, kBottom, kTop));
  }
  return svg + R"("/></svg>)";
}

std::string draw_dots(const std::string& title, const std::string& x_label,
                      std::vector<ChartDot> dots) {
  std::erase_if(dots,
                [](const ChartDot& dot) { return !std::isfinite(dot.place.x + dot.place.y); });
  std::vector<ChartPoint> points;
  for (const ChartDot& dot : dots) points.push_back(dot.place);
  const Axis x(points, &ChartPoint::x);
  const Axis y(points, &ChartPoint::y);
  std::string svg = frame_of(title, x_label, x, y);
  for (const auto& [place, label, colour] : dots) {
    svg +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="{}"><title>{}</title></circle>)",
                    x.place(place.x, kLeft, kRight), y.place(place.y, kBottom, kTop), colour,
                    markup_text(label));
  }
  return svg + "</svg>";
}

}  // namespace pare
