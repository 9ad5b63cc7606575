// Search spaces that another tuner measured: Kernel Tuner's cache files and T4 results.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hone {

struct RecordedSearch {
  struct Parameter {
    std::string name;
    std::vector<std::string> values;  // as JSON; numbers ascending
    bool numeric = true;
  };
  struct Entry {
    std::vector<int> values;        // for each parameter, a position in its list
    std::optional<double> time_ns;  // none if the point failed
  };

  std::vector<Parameter> parameters;
  std::vector<Entry> entries;  // ordered by `values`; a point recorded twice keeps its later result
};

// The file may be gzipped. Of a cache file that was interrupted, the whole entries are read. Throws Error.
RecordedSearch ReadRecording(const std::string& path);

}  // namespace hone
