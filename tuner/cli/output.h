// How commands print.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace hone {

using Json = nlohmann::ordered_json;

void PrintJson(const Json& json);
// A line that says what was done. It goes to standard error if one of `outputs` is standard output itself.
void PrintSummary(const std::string& line, const std::vector<std::string>& outputs);
// Stored text, such as a schedule, as a JSON value: null if it is empty, and a string if it is not JSON.
Json StoredJson(const std::string& text);
// Null for 0, which stands for "not measured".
Json TimeJson(double time_ns);

// To three figures, such as "41.3 us"; "-" for 0.
std::string FormatTime(double time_ns);
// A ratio of times, such as "+12.5%".
std::string FormatChange(double ratio);

// Such as "3 h ago".
std::string FormatAge(double unix_seconds);
// Control characters become spaces, so that text from a file cannot steer the terminal.
std::string Printable(std::string text);

// The first row is the heading. `alignment` has an 'l' or an 'r' for each column.
void PrintTable(std::string_view alignment, const std::vector<std::vector<std::string>>& rows);

}  // namespace hone
