#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "search_spaces/language/binder.h"

namespace hone {

struct Problem;

// Everything needed to bind a workload again, in another process. Only a problem file makes that read files.
struct WorkloadSpec {
  std::string text;  // such as "matmul M=8 N=8 K=8"
  Source source;
  std::string kernel;  // empty for a source's only kernel
  Settings settings;
};

// A kernel and its sizes.
struct Workload {
  WorkloadSpec spec;
  Program program;
  std::string id;                          // the same for any spelling, path, comments or names
  std::shared_ptr<const Problem> problem;  // for a user's own source; its program is opaque
};

// These throw Error.
Workload BindWorkload(WorkloadSpec spec);
// `words` are a kernel (a built-in, FILE, FILE:NAME or a problem file), then NAME=VALUE settings.
WorkloadSpec LoadSpec(const std::vector<std::string>& words);
// The same with the kernel of `loaded`, which the first word names, so that no file is read.
WorkloadSpec WithWords(WorkloadSpec loaded, const std::vector<std::string>& words);
inline Workload LoadWorkload(const std::vector<std::string>& words) { return BindWorkload(LoadSpec(words)); }
Workload ParseWorkload(std::string_view text);

Settings ReadSettings(std::span<const std::string> words);

// The workload's text, with the sizes and types added that these tensors show. `arguments` may end after the
// inputs. With none, it gives nothing if sizes are still open.
std::optional<std::string> CompleteWorkload(const WorkloadSpec& spec, std::span<const Sighting> constants,
                                            std::span<const Sighting> arguments);

// Splits at white space, outside quotes, up to a `#` that starts a word. Space around the `=` and `,`
// of a setting is dropped.
std::vector<std::string> SplitWords(std::string_view text);
// The word as SplitWords and a POSIX shell both read it back.
std::string QuoteWord(const std::string& word);

bool IsBuiltin(std::string_view name);
std::vector<std::string> BuiltinNames();

}  // namespace hone
