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

}  // namespace pare
