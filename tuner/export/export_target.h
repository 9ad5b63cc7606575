// What an exported library is compiled for, and with which schedules.
#pragma once

#include "runtime/selection.h"

namespace hone {

class ExportTarget {
 public:
  // A target that names an instruction set means every processor that has the set. One that does not means
  // this processor, with all its extensions. Throws Error.
  explicit ExportTarget(std::string_view text);

  // What the code is compiled for.
  const Target& target() const { return target_; }

  // This machine's schedule, unless that needs an extension which the target lacks.
  Selection Select(std::span<Database> layers, const Workload& workload) const;

 private:
  Target here_;
  Target target_;
};

}  // namespace hone
