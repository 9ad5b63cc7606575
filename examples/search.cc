// Uses the search alone: it finds the box of volume 720 with the least surface.
#include <hone/search.hpp>

#include <iostream>
#include <numeric>

int main() try {
  using hone::search::Configuration;
  std::vector<int64_t> lengths(60);
  std::iota(lengths.begin(), lengths.end(), 1);
  const auto fits = [](const Configuration& box) { return 720 % (box.at("width") * box.at("height")) == 0; };
  const auto surface = [](const Configuration& box) {
    const int64_t face = box.at("width") * box.at("height");
    const int64_t depth = 720 / face;
    return static_cast<double>(2 * (face + depth * (box.at("width") + box.at("height"))));
  };
  const hone::search::Result result =
      hone::search::Minimize({{"width", lengths}, {"height", lengths}},
                             {{"a whole depth", {"width", "height"}, fits}}, surface, {.trials = 40});
  const hone::search::Trial best = result.best.value();
  std::cout << "width " << best.configuration.at("width") << ", height " << best.configuration.at("height")
            << ": surface " << best.cost.value() << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
