#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "search_spaces/space.h"

namespace hone {

// Places points in a space where distance means likeness. An ordered knob has a coordinate for its value's
// rank, and perhaps one for how often two divides it; any other has one for each value. A knob that a point
// lacks lies in the middle.
class Encoder {
 public:
  // It learns the knobs and their values from random walks.
  Encoder(Space& space, std::mt19937_64& random);

  int dimensions() const { return dimensions_; }
  // Writes one knob's coordinates, among dimensions() that start as zeros.
  void Encode(std::string_view knob, int64_t value, std::span<float> coordinates) const;

 private:
  struct Slot {
    int first = 0;
    bool ordered = true;
    std::vector<int64_t> values;
    std::vector<std::vector<float>> features;  // each has a coordinate for each value
  };

  std::map<std::string, Slot, std::less<>> slots_;
  int dimensions_ = 0;
};

}  // namespace hone
