#pragma once

#include <functional>

#include "tuner/report/html.h"

namespace hone {

struct ChartAxis {
  std::string title;
  double low = 1;  // both above 0
  double high = 10;
  std::function<std::string(double)> label = [](double value) { return fmt::format("{:g}", value); };
  bool linear = false;  // for counts; it may then start at 0
};

// An SVG chart, by default on logarithmic axes. What lies outside them is drawn on their edge.
class Chart {
 public:
  Chart(ChartAxis x, ChartAxis y, double width, double height);

  using Points = std::vector<std::pair<double, double>>;
  void Line(const Points& points, bool is_limit = false);
  void Dot(double x, double y, double radius, std::string_view tip = "");

  Html Finish() const;

 private:
  double Across(double x) const;
  double Down(double y) const;

  ChartAxis x_;
  ChartAxis y_;
  double width_;
  double height_;
  Html marks_;
};

}  // namespace hone
