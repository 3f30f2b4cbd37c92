#include "tools/html/page.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/base/file.h"
#include "tools/report/output.h"

namespace pare {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
:root { color-scheme: light dark; --ink: #1c2330; --faint: #5d6778; --rule: #d9dee7;
        --paper: #fff; --card: #f3f5f9; --bar: #c5daf7; --line: #2563c9 }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ef; --faint: #9aa4b5; --rule: #363d4a; --paper: #14181f; --card: #1e242e;
          --bar: #28466f; --line: #77a9f7 }
}
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
       max-width: 1140px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { margin: 0 } h2 { margin: 1.6em 0 .3em }
p { color: var(--faint); margin: .3em 0 .8em; white-space: pre-line }
.row { display: flex; flex-wrap: wrap; gap: 12px; overflow-x: auto }
.row svg { flex: none }
.figure { background: var(--card); border-radius: 8px; padding: 10px 16px; min-width: 130px }
.figure b { display: block; font-size: 22px } .figure span { color: var(--faint) }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: 3px 8px; border-bottom: 1px solid var(--rule) }
th { white-space: nowrap } td { min-width: 6em }
td.bar { text-align: right; white-space: nowrap;
         background: linear-gradient(to right, var(--bar) var(--share), transparent 0) padding-box }
td i { display: inline-block; width: 10px; height: 10px; border-radius: 5px; margin-right: 6px }
svg text { font-size: 11px; fill: var(--faint) } svg .title { font-size: 14px; fill: var(--ink) }
svg .grid { stroke: var(--rule) } svg .curve { fill: none; stroke: var(--line); stroke-width: 2 }
svg .edge { fill: none; stroke: var(--faint) } svg .node text { fill: #10151d }
</style>
)";

std::string markup_of(const Page::Cell& cell) {
  if (cell.bar) {
    const double share = *cell.bar >= 0 ? std::min(*cell.bar, 1.0) : 0;
    return fmt::format(R"(<td class="bar" style="--share:{:.1f}%">{}</td>)", 100 * share,
                       markup_text(cell.text));
  }
  const std::string dot =
      cell.dot.empty() ? "" : fmt::format(R"(<i style="background:{}"></i>)", cell.dot);
  return fmt::format("<td>{}{}</td>", dot, markup_text(cell.text));
}

}  // namespace

Page::Page(std::string title, const std::string& subtitle)
    : title_(std::move(title)), body_(fmt::format("<h1>{}</h1>\n", markup_text(title_))) {
  add_text(subtitle);
}

void Page::add_heading(const std::string& text) {
  body_ += fmt::format("<h2>{}</h2>\n", markup_text(text));
}

void Page::add_text(const std::string& text) {
  body_ += fmt::format("<p>{}</p>\n", markup_text(text));
}

void Page::add_figures(const std::vector<Figure>& figures) {
  body_ += R"(<div class="row">)";
  for (const auto& [label, value, note] : figures) {
    body_ += fmt::format(R"(<div class="figure">{}<b>{}</b><span>{}</span></div>)",
                         markup_text(label), markup_text(value), markup_text(note));
  }
  body_ += "</div>\n";
}

void Page::add_table(const std::vector<std::string>& headings,
                     const std::vector<std::vector<Cell>>& rows) {
  body_ += R"(<div class="row"><table><tr>)";
  for (const std::string& heading : headings)
    body_ += fmt::format("<th>{}</th>", markup_text(heading));
  for (const std::vector<Cell>& row : rows) {
    body_ += "</tr>\n<tr>";
    for (const Cell& cell : row) body_ += markup_of(cell);
  }
  body_ += "</tr></table></div>\n";
}

void Page::add_pictures(const std::vector<std::string>& svgs) {
  body_ += R"(<div class="row">)";
  for (const std::string& svg : svgs) body_ += svg;
  body_ += "</div>\n";
}

void Page::save(const std::string& path) const {
  write_file(path, {kHead, "<title>", markup_text(title_), "</title></head><body>\n", body_,
                    "</body></html>\n"});
}

}  // namespace pare
