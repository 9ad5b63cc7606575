// benchdnn's batch files: descriptors, and the options that apply to those after them.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <filesystem>
#include <set>

#include "results/extract/benchdnn_descriptor.h"
#include "results/extract/collector.h"
#include "search_spaces/arithmetic.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using benchdnn::Descriptor;
using benchdnn::Driver;
using llvm::StringRef;

// Deeper than this, files must be including each other.
constexpr int kMostNestedFiles = 32;
constexpr std::string_view kQuantizedTypes = "u8:s8:s32";

struct NamedDriver {
  std::string_view option;
  Driver driver;
  std::string_view operation;
};

constexpr auto kDrivers = std::to_array<NamedDriver>({{"--conv", Driver::kConv, "convolution"},
                                                      {"--pool", Driver::kPool, "pooling"},
                                                      {"--ip", Driver::kInnerProduct, "inner product"},
                                                      {"--matmul", Driver::kMatmul, "matmul"}});
constexpr auto kOtherDrivers = std::to_array<std::string_view>(
    {"--deconv", "--binary", "--bnorm", "--brgemm",  "--concat",    "--eltwise", "--gnorm",
     "--graph",  "--lnorm",  "--lrn",   "--prelu",   "--reduction", "--reorder", "--resampling",
     "--rnn",    "--sdpa",   "--self",  "--shuffle", "--softmax",   "--sum",     "--zeropad"});

struct Word {
  std::string text;
  int line = 0;
};

// White space divides words, but not inside quotes; a no-break space comes with text pasted from a page.
std::vector<std::string> WordsOfLine(StringRef line) {
  std::vector<std::string> words;
  bool between_words = true;
  bool quoted = false;
  while (!line.empty() && !(between_words && line[0] == '#')) {
    if (!quoted && (line.consume_front("\xC2\xA0") || llvm::isSpace(line[0]))) {
      line = line.ltrim();
      between_words = true;
      continue;
    }
    if (std::exchange(between_words, false)) words.emplace_back();
    quoted = line[0] == '"' ? !quoted && line.drop_front().contains('"') : quoted;
    if (line[0] != '"') words.back() += line[0];
    line = line.drop_front();
  }
  return words;
}

// A word that ends in a backslash goes on with the next one.
std::vector<Word> WordsOf(const std::string& text) {
  std::vector<Word> words;
  bool continued = false;
  const std::vector<std::string> lines = Split(text, '\n');
  for (int line = 0; line < Count(lines); ++line) {
    for (std::string& word : WordsOfLine(lines[line])) {
      if (word.empty() || (word == "\\" && words.empty())) continue;
      if (word == "\\") {
        continued = true;
        continue;
      }
      if (!continued) words.push_back({"", line + 1});
      continued = word.ends_with('\\');
      if (continued) word.pop_back();
      words.back().text += word;
    }
  }
  return words;
}

// "bf16" for bf16, bf16:bf16:bf16 and --cfg's bf16bf16bf16. Mixed types are joined by colons.
std::string NormalTypes(StringRef text) {
  text.consume_back("_wino");
  std::vector<std::string> types;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool follows_type = i == 0 || text[i - 1] == ':' || llvm::isDigit(text[i - 1]);
    if (follows_type && StringRef("bfsu").contains(text[i])) types.emplace_back();
    if (types.empty()) Fail("'{:.40}' names no data type", text.str());
    if (text[i] != ':') types.back() += text[i];
  }
  if (types.empty()) Fail("a data type is missing");
  return llvm::all_equal(types) ? types[0] : Join(types, ":");
}

// What --reset puts back. A descriptor is run with each value of a list.
struct Options {
  std::vector<int64_t> batches = {0};
  std::vector<std::string> types = {"f32"};
  std::vector<std::string> directions = {"fwd_d"};
  std::vector<std::string> algorithms = {"max"};
  std::set<std::string> unmatched;  // options in force under which the descriptors mean other computations
};

class BatchReader {
 public:
  BatchReader(int64_t batch, Collector& collector) : batch_(batch), collector_(collector) {}

  void Read(const Source& file, int depth) {
    folders_.push_back(fs::path(file.name).parent_path());
    for (const Word& word : WordsOf(file.text)) {
      std::optional<Source> nested;
      try {
        if (StringRef path = word.text; path.consume_front_insensitive("--batch=")) {
          if (depth == kMostNestedFiles) Fail("{} includes itself", path.str());
          nested = Open(path.str(), file);
        } else if (word.text.starts_with('-')) {
          Set(StringRef(word.text).lower());
        } else {
          Collect(word.text);
        }
      } catch (const Error& error) {
        Fail("{}:{}: {}", file.name, word.line, error.what());
      }
      if (nested) Read(*nested, depth + 1);
    }
  }

 private:
  // Beside the file that names it, beside any that was read before, or in the working folder.
  Source Open(const std::string& name, const Source& from) const {
    std::vector<fs::path> places = {fs::path(from.name).parent_path()};
    llvm::append_range(places, folders_);
    const auto found = llvm::find_if(places, [&](const fs::path& place) { return fs::exists(place / name); });
    const std::string path = found != places.end() ? (*found / name).string() : name;
    return {path, ReadTextFile(path)};
  }

  void Set(StringRef option) {
    const std::string name = option.split('=').first.str();
    const std::string value = option.split('=').second.str();
    const std::vector<std::string> values = Split(value, ',');
    const auto* named = std::ranges::find(kDrivers, name, &NamedDriver::option);
    const bool is_driver =
        !option.contains('=') && (named != kDrivers.end() || llvm::is_contained(kOtherDrivers, name));
    if (is_driver) {
      if (!driver_.empty() && name != driver_) options_ = {};
      driver_ = name;
    } else if (name == "--reset") {
      options_ = {};
    } else if (name == "--mb") {
      options_.batches.clear();
      for (const std::string& one : values)
        options_.batches.push_back(one.empty() ? 0 : benchdnn::ParseSize(one));
    } else if (name == "--dt" || name == "--cfg") {
      options_.types.clear();
      for (const std::string& one : values) options_.types.push_back(one.empty() ? "f32" : NormalTypes(one));
    } else if (name == "--dir") {
      options_.directions = value.empty() ? Options().directions : values;
    } else if (name == "--alg") {
      options_.algorithms = value.empty() ? Options().algorithms : values;
    } else if (name == "--grouped" || name == "--encoding") {
      options_.unmatched.erase(name);
      if (!value.empty()) options_.unmatched.insert(name);
    } else if (name == "--match" || name == "--start") {
      if (!llvm::is_contained({"", "0", ".*"}, value))
        Fail("{} picks problems by how benchdnn prints and counts them; list those that you want instead",
             name);
    } else {
      // Layouts, biases, attributes and the settings of benchdnn's own runs.
      collector_.LeaveOut("the option " + name);
    }
  }

  void Collect(const std::string& text) {
    const auto* named = std::ranges::find(kDrivers, driver_, &NamedDriver::option);
    if (!driver_.empty() && named == kDrivers.end()) {
      collector_.LeaveOut("a problem of " + driver_);
      return;
    }
    const Descriptor descriptor(text, driver_.empty() ? Driver::kUnnamed : named->driver);
    if (descriptor.weight() == 0 || !HasForwardRun(descriptor)) return;
    const bool one_batch = batch_ > 0 || descriptor.driver() == Driver::kMatmul;
    const std::vector<std::string> all_types = collector_.HasType() ? Options().types : options_.types;
    for (const int64_t batch : one_batch ? std::vector{batch_} : options_.batches) {
      for (const std::string& types : all_types) {
        try {
          Add(descriptor, batch, types);
        } catch (const Error& error) {
          LeaveOut(descriptor, error.what());
        }
      }
    }
  }

  // Leaves out its other runs.
  bool HasForwardRun(const Descriptor& descriptor) {
    const auto has = [&](const std::vector<std::string>& values, const auto& is_wanted) {
      for (const std::string& value : values) {
        if (!is_wanted(value)) LeaveOut(descriptor, value);
      }
      return llvm::any_of(values, is_wanted);
    };
    const auto is_forward = [](const std::string& direction) { return direction.starts_with("fwd"); };
    const auto is_max = [](const std::string& algorithm) {
      return algorithm == "max" || algorithm == "pooling_max";
    };
    return has(options_.directions, is_forward) &&
           (descriptor.driver() != Driver::kPool || has(options_.algorithms, is_max));
  }

  void Add(const Descriptor& descriptor, int64_t batch, const std::string& types) {
    if (!options_.unmatched.empty()) Fail("{}", *options_.unmatched.begin());
    if (types == kQuantizedTypes && descriptor.driver() == Driver::kInnerProduct) {
      collector_.Add(descriptor.QuantizedWorkload(batch), "", descriptor.weight());
      return;
    }
    if (!llvm::is_contained({"f32", "f64", "f16", "bf16"}, types)) Fail("the types {}", types);
    collector_.Add(descriptor.Workload(batch), types, descriptor.weight());
  }

  void LeaveOut(const Descriptor& descriptor, const std::string& reason) {
    const auto* named = std::ranges::find(kDrivers, descriptor.driver(), &NamedDriver::driver);
    collector_.LeaveOut(fmt::format("{} ({})", named->operation, reason), descriptor.weight());
  }

  int64_t batch_;
  Collector& collector_;
  std::vector<fs::path> folders_;
  std::string driver_;  // its option; empty until one is named
  Options options_;
};

}  // namespace

void CollectShapes(const Source& file, int64_t batch, Collector& collector) {
  BatchReader(batch, collector).Read(file, 0);
}

}  // namespace hone
