#include "tuner/cli/verdict_output.h"

#include <llvm/Support/JSON.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "results/files.h"
#include "search_spaces/text.h"
#include "tuner/cli/output.h"
#include "tuner/regression/programs.h"
#include "tuner/report/html.h"

namespace hone {
namespace {

using Rows = std::vector<std::vector<std::string>>;

// A comment on a pull request has room for 65,536 characters.
constexpr size_t kMostMarkdownRows = 100;

bool Compared(const Finding& verdict) { return verdict.before_ns > 0; }

// The ratio of the times, and its 95% interval.
std::array<double, 3> RatiosOf(const Finding& verdict) {
  const double margin = std::min(verdict.change.Margin(0.025), 100.0);
  return {std::exp(verdict.change.value), std::exp(verdict.change.value - margin),
          std::exp(verdict.change.value + margin)};
}

std::vector<std::string> RowOf(const Finding& verdict) {
  const auto [ratio, low, high] = RatiosOf(verdict);
  return {verdict.name,
          std::string(Name(verdict.kind)),
          FormatTime(verdict.before_ns),
          FormatTime(verdict.after_ns),
          Compared(verdict) ? FormatChange(ratio) : "-",
          Compared(verdict) ? FormatChange(low) + " to " + FormatChange(high) : "-",
          verdict.note};
}

// All but the unchanged, unless they are few.
Rows RowsOf(const std::vector<Finding>& verdicts) {
  Rows rows = {{"benchmark", "verdict", "before", "after", "change", "95% interval", "note"}};
  for (const Finding& verdict : verdicts) {
    if (verdict.kind != Finding::kUnchanged || verdicts.size() <= 20) rows.push_back(RowOf(verdict));
  }
  return rows;
}

std::string MarkdownText(const std::string& text) {
  std::string escaped;
  for (const char c : Printable(text)) {
    // A word joiner keeps a name from mentioning someone.
    if (std::string_view("\\`*_[]<>|&~$#!").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c == '@' ? "@&#8288;" : std::string(1, c == '\n' ? ' ' : c);
  }
  return escaped;
}

std::string Markdown(const std::vector<Finding>& verdicts, const std::string& summary) {
  std::string text = fmt::format("### Benchmarks: {}\n\n", MarkdownText(summary));
  Rows rows = RowsOf(verdicts);
  for (size_t i = 0; rows.size() > 1 && i < std::min(rows.size(), kMostMarkdownRows + 1); ++i) {
    std::ranges::transform(rows[i], rows[i].begin(), MarkdownText);
    text += "| " + Join(rows[i], " | ") + (i == 0 ? " |\n|---|---|--:|--:|--:|--:|---|\n" : " |\n");
  }
  if (rows.size() > kMostMarkdownRows + 1)
    text += fmt::format("\nAnd {} more.\n", rows.size() - kMostMarkdownRows - 1);
  return text;
}

// XML has no way to write a control character, U+FFFE, U+FFFF or a byte that is not UTF-8.
std::string XmlText(const std::string& given) {
  std::string text = Printable(llvm::json::isUTF8(given) ? given : llvm::json::fixUTF8(given));
  for (const std::string_view banned : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = 0; (at = text.find(banned, at)) != std::string::npos;)
      text.replace(at, banned.size(), "\uFFFD");
  }
  return text;
}

std::string JUnit(const std::vector<Finding>& verdicts) {
  Html cases;
  int failures = 0;
  int skipped = 0;
  for (const Finding& verdict : verdicts) {
    const std::vector<std::string> row = RowOf(verdict);
    const std::string message =
        XmlText(fmt::format("{}: {} to {}, {} ({}) {}", row[1], row[2], row[3], row[4], row[5], row[6]));
    const bool undecided = !verdict.Fails() && verdict.kind <= Finding::kNew;
    failures += verdict.Fails() ? 1 : 0;
    skipped += undecided ? 1 : 0;
    cases += Markup("  <testcase classname=\"benchmarks\" name=\"{}\">{}</testcase>\n", XmlText(verdict.name),
                    Markup(verdict.Fails() ? R"(<failure message="{}"/>)"
                           : undecided     ? R"(<skipped message="{}"/>)"
                                           : "<system-out>{}</system-out>",
                           message));
  }
  return Markup(
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"benchmarks\" tests=\"{}\" "
             "failures=\"{}\" errors=\"0\" skipped=\"{}\">\n{}</testsuite>\n",
             verdicts.size(), failures, skipped, cases)
      .markup;
}

Json ToJson(const std::vector<Finding>& verdicts, const std::string& summary) {
  const std::vector<std::string> suspects = SuspectsOf(verdicts);
  Json json = {{"summary", summary},
               {"regressions", Json::array()},
               {"suspects", Json::array()},
               {"filter", suspects.empty() ? Json() : Json(BenchmarkFilter(suspects))},
               {"benchmarks", Json::array()}};
  for (const Finding& verdict : verdicts) {
    const auto [ratio, low, high] = RatiosOf(verdict);
    const Json entry = {{"name", verdict.name},
                        {"verdict", Name(verdict.kind)},
                        {"before_ns", TimeJson(verdict.before_ns)},
                        {"after_ns", TimeJson(verdict.after_ns)},
                        {"ratio", Compared(verdict) ? Json(ratio) : Json()},
                        {"interval", Compared(verdict) ? Json{low, high} : Json()},
                        {"note", verdict.note}};
    json["benchmarks"].push_back(entry);
    if (verdict.Fails()) json["regressions"].push_back(entry);
    if (verdict.kind == Finding::kSuspect) json["suspects"].push_back(entry);
  }
  return json;
}

std::string Counts(const std::vector<Finding>& verdicts) {
  std::map<Finding::Kind, int> counts;
  for (const Finding& verdict : verdicts) ++counts[verdict.kind];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [kind, count] : counts) parts.push_back(fmt::format("{} {}", count, Name(kind)));
  return Join(parts);
}

}  // namespace

std::vector<std::string> SuspectsOf(const std::vector<Finding>& verdicts) {
  std::vector<std::string> names;
  for (const Finding& verdict : verdicts) {
    if (verdict.kind == Finding::kSuspect) names.push_back(verdict.name);
  }
  return names;
}

bool HasBaseline(const std::vector<Finding>& verdicts) {
  return std::ranges::any_of(verdicts, [](const Finding& one) {
    return !IsCalibration(one.name) && (Compared(one) || one.kind == Finding::kAccepted);
  });
}

ExitCode ReportVerdicts(Judgement judgement, const CommonArguments& common,
                        const TrackingArguments& arguments) {
  auto& [verdicts, no_baseline] = judgement;
  std::ranges::stable_sort(verdicts, {}, [](const Finding& verdict) {
    return std::pair(verdict.kind, -std::abs(verdict.change.value));
  });
  const bool judged = no_baseline.empty();
  const bool undecided = std::ranges::any_of(
      verdicts, [](const Finding& one) { return !IsCalibration(one.name) && one.kind <= Finding::kDrifted; });
  const std::string summary = Counts(verdicts) + (judged ? "" : "; no baseline: " + no_baseline);

  for (const std::string* path : {&arguments.markdown, &arguments.junit}) {
    if (path->empty()) continue;
    WriteFile(*path, path == &arguments.junit ? JUnit(verdicts) : Markdown(verdicts, summary));
  }
  if (common.json || arguments.format == "json") {
    PrintJson(ToJson(verdicts, summary));
  } else if (arguments.format != "table") {
    fmt::print("{}", arguments.format == "junit" ? JUnit(verdicts) : Markdown(verdicts, summary));
  } else {
    if (const Rows rows = RowsOf(verdicts); rows.size() > 1) PrintTable("llrrrrl", rows);
    fmt::print("{}\n", Printable(summary));
  }
  if (!judged) fmt::print(stderr, "hone: no baseline: {}\n", Printable(no_baseline));
  if (std::ranges::any_of(verdicts, &Finding::Fails)) return kRegression;
  return undecided || !judged ? kInconclusive : kDone;
}

}  // namespace hone
