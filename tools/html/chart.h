#pragma once

#include <string>
#include <vector>

namespace pare {

struct ChartPoint {
  double x;
  double y;
};

// An SVG line chart whose axes include zero.
std::string draw_chart(const std::string& title, const std::string& x_label,
                       std::vector<ChartPoint> points);

struct ChartDot {
  ChartPoint place;
  std::string label;
  // In CSS.
  std::string colour;
};

// A scatter plot on such axes.
std::string draw_dots(const std::string& title, const std::string& x_label,
                      std::vector<ChartDot> dots);

}  // namespace pare
