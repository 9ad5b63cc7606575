#include "tuner/report/html.h"

namespace hone {
namespace {

constexpr size_t kMostRows = 200;

constexpr const char* kStyle = R"css(
:root { color-scheme: light dark; --ink: #1c2330; --soft: #667085; --line: #d9dee7; --paper: #fff; --mark: #2563eb }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --soft: #98a2b3; --line: #344054; --paper: #12161d; --mark: #7aa7ff } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1150px; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.8em } h3 { font-size: 14px; margin: 0; overflow-wrap: anywhere } p, small { color: var(--soft) }
table { border-collapse: collapse; width: 100%; font-size: 14px }
th, td { padding: 4px 10px 4px 0; border-bottom: 1px solid var(--line); vertical-align: top }
.l { text-align: left; overflow-wrap: anywhere } .r { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.cards { display: grid; gap: 18px; grid-template-columns: repeat(auto-fill, minmax(min(330px, 100%), 1fr)) }
.wide { grid-template-columns: repeat(auto-fill, minmax(min(520px, 100%), 1fr)) }
.cards > div { border: 1px solid var(--line); border-radius: 6px; padding: 12px }
svg { width: 100%; font-size: 11px; fill: var(--soft) } svg line { stroke: var(--line) }
svg path { fill: none; stroke: var(--mark); stroke-width: 2 } svg .limit { stroke: var(--soft); stroke-width: 1; stroke-dasharray: 4 3 }
svg circle { fill: var(--mark); fill-opacity: .4 }
)css";

}  // namespace

std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return escaped;
}

Html Table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows,
           std::string_view instead) {
  if (rows.size() <= 1) return Markup("<p>{}</p>", instead);
  Html table;
  for (size_t row = 0; row < std::min(rows.size(), kMostRows + 1); ++row) {
    Html cells;
    for (size_t i = 0; i < rows[row].size(); ++i)
      cells += Markup(R"(<{0} class="{1}">{2}</{0}>)", row == 0 ? "th" : "td", alignment.substr(i, 1),
                      rows[row][i]);
    table += Markup("<tr>{}</tr>\n", cells);
  }
  const Html rest =
      rows.size() > kMostRows + 1 ? Markup("<p>And {} more.</p>", rows.size() - kMostRows - 1) : Html();
  return Markup("<table>{}</table>{}", table, rest);
}

std::string Page(std::string_view title, const Html& body) {
  return Markup(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1>{2}</body></html>
)",
                title, Html{kStyle}, body)
      .markup;
}

}  // namespace hone
