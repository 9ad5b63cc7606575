#include "tuner/report/chart.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

constexpr double kLeft = 58;
constexpr double kRight = 14;
constexpr double kTop = 20;
constexpr double kBottom = 34;
constexpr size_t kMostTicks = 7;

double Fraction(const ChartAxis& axis, double value) {
  return std::clamp(axis.linear ? (value - axis.low) / (axis.high - axis.low)
                                : std::log(value / axis.low) / std::log(axis.high / axis.low),
                    0.0, 1.0);
}

// The finest round numbers that are not too many.
std::vector<double> Ticks(const ChartAxis& axis) {
  std::vector<double> ticks;
  if (axis.linear) return {axis.low, std::round((axis.low + axis.high) / 2), axis.high};
  for (const std::vector<double>& steps :
       {std::vector<double>{1, 1.2, 1.5, 2, 3, 4, 5, 6, 8}, {1, 2, 5}, {1}}) {
    ticks.clear();
    for (int power = static_cast<int>(std::floor(std::log10(axis.low))); power <= std::log10(axis.high);
         ++power) {
      for (const double step : steps) ticks.push_back(step * std::pow(10, power));
    }
    std::erase_if(ticks, [&](double tick) { return tick < axis.low || tick > axis.high; });
    if (ticks.size() <= kMostTicks) break;
  }
  return ticks;
}

}  // namespace

Chart::Chart(ChartAxis x, ChartAxis y, double width, double height)
    : x_(std::move(x)), y_(std::move(y)), width_(width), height_(height) {
  for (ChartAxis* axis : {&x_, &y_}) axis->high = std::max(axis->high, 1.5 * axis->low);
}

double Chart::Across(double x) const { return kLeft + (width_ - kLeft - kRight) * Fraction(x_, x); }
double Chart::Down(double y) const {
  return height_ - kBottom - (height_ - kTop - kBottom) * Fraction(y_, y);
}

void Chart::Line(const Points& points, bool is_limit) {
  Html path;
  for (const auto& [x, y] : points)
    path += Markup("{}{:.1f} {:.1f}", path.markup.empty() ? "M" : "L", Across(x), Down(y));
  marks_ += Markup(R"(<path class="{}" d="{}"/>)", is_limit ? "limit" : "", path);
}

void Chart::Dot(double x, double y, double radius, std::string_view tip) {
  marks_ += Markup(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}">{}</circle>)", Across(x), Down(y), radius,
                   tip.empty() ? Html() : Markup("<title>{}</title>", tip));
}

Html Chart::Finish() const {
  Html frame = Markup(R"(<text x="0" y="11">{}</text><text x="{}" y="{}" text-anchor="end">{}</text>)",
                      y_.title, width_ - kRight, height_ - 3, x_.title);
  for (const double x : Ticks(x_)) {
    frame += Markup(
        R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
        Across(x), kTop, height_ - kBottom, height_ - kBottom + 14, x_.label(x));
  }
  for (const double y : Ticks(y_)) {
    frame += Markup(
        R"(<line y1="{0:.1f}" y2="{0:.1f}" x1="{1}" x2="{2}"/><text y="{0:.1f}" x="{3}" dy="4" text-anchor="end">{4}</text>)",
        Down(y), kLeft, width_ - kRight, kLeft - 5, y_.label(y));
  }
  return Markup(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">{}{}</svg>)", width_,
                height_, y_.title, x_.title, frame, marks_);
}

}  // namespace hone
