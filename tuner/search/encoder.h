#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "search_spaces/space.h"

namespace hone {

// Places points in a space where distance means likeness. An ordered knob is one coordinate, its value's
// rank scaled to [0, 1]; any other has a coordinate for each value.
class Encoder {
 public:
  // It learns the knobs and their values from random walks.
  Encoder(Space& space, std::mt19937_64& random);

  int dimensions() const { return dimensions_; }
  // Writes dimensions() coordinates.
  void Encode(const Point& point, std::span<float> coordinates) const;

 private:
  struct Slot {
    int first = 0;
    bool ordered = true;
    std::vector<int64_t> values;
  };

  std::map<std::string, Slot, std::less<>> slots_;
  int dimensions_ = 0;
};

}  // namespace hone
