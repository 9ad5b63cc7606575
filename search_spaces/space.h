// A search space is a procedure that asks for one knob after another. What it asks may depend on the
// earlier answers, so every finished walk is a valid point, and no space is ever listed.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

struct Knob {
  std::string_view name;
  std::span<const int64_t> values;  // ascending; one alone, if earlier answers leave no choice
  int64_t preferred = 0;            // the one the space's model expects to be best
  bool ordered = true;              // whether near values behave alike
  std::string_view about;
};

// Returns one of the knob's values.
using Chooser = std::function<int64_t(const Knob&)>;

struct Choice {
  std::string knob;
  int64_t value = 0;

  auto operator<=>(const Choice&) const = default;
};

// The answers of one walk, in the order asked.
using Point = std::vector<Choice>;

struct Verdict {
  std::string_view broken_constraint;  // empty if the walk ended at a valid point
  double modelled_cost = 1;            // in any unit; constant if the space has no model
};

struct SpaceSize {
  double points = 0;
  bool exact = false;  // else an unbiased estimate from random walks
};

// Not thread-safe: a space may cache what it derives.
class Space {
 public:
  virtual ~Space() = default;

  // If `schedule` is not null and the point is valid, it receives the point's schedule, as JSON.
  virtual Verdict Walk(const Chooser& choose, std::string* schedule) = 0;
  // Whether the preferred values are better than a guess.
  virtual bool HasPrior() const { return true; }
  // Of the valid points.
  virtual SpaceSize Size();
};

struct Candidate {
  Point point;
  std::string schedule;
};

// Chooses as `choose` does, and appends the answers to `point`. It refers to both.
Chooser Recording(const Chooser& choose, Point& point);

// Walks the space and records the answers. Nothing if the walk breaks a constraint.
std::optional<Candidate> Realize(Space& space, const Chooser& choose);

// The answers of `point` that are not the preferred ones. Following them gives the same point here, and in
// the space of another shape only what tuning has learned.
Point Departures(Space& space, const Point& point);

int64_t ChoosePreferred(const Knob& knob);
// Chooses as `point` does, or the nearest value, or the preferred one. It refers to `point`.
Chooser Follow(const Point& point);
// It refers to `random`.
Chooser ChooseAtRandom(std::mt19937_64& random);

// Visits every walk of a space in turn, the preferred values first.
class Odometer {
 public:
  // The chooser for the current walk. It refers to this object.
  Chooser Current();
  // Moves on, after a walk. False once every walk has been made.
  bool Advance();

 private:
  struct Digit {
    size_t step;
    size_t count;
  };
  std::vector<Digit> digits_;
};

std::string ToJson(const Point& point);
// Empty if `text` is not what ToJson writes.
Point PointFromJson(std::string_view text);

}  // namespace hone
