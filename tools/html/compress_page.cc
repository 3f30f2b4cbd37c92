#include "tools/html/compress_page.h"

#include "graph/signatures.h"
#include "tools/html/chart.h"

namespace pare {

Page compress_page(const ModelFile& source, const std::string& path, const Compression& result) {
  Page page =
      result.chosen
          ? changed_page("Compressed", {source.path, join_signatures(source.model), source.bytes},
                         {path, join_signatures(result.model), result.chosen->bytes}, result.check)
          : Page("Over budget, so not written: " + file_name(path),
                 "From " + file_name(source.path) + ".");
  std::vector<ChartDot> sizes;
  std::vector<ChartDot> times;
  std::vector<std::vector<Page::Cell>> rows;
  for (const CompressionTrial& trial : result.trials) {
    const std::string label = trial.settings.describe();
    if (!trial.refusal.empty()) {
      rows.push_back({{label}, {"does not suit the model"}});
      continue;
    }
    const bool is_chosen = result.succeeded() && trial.settings == result.chosen->settings;
    const std::string colour = is_chosen ? "#2f9e63" : trial.is_within ? "#2563c9" : "#e5484d";
    sizes.push_back({{trial.points_lost, static_cast<double>(trial.bytes) / 1e6}, label, colour});
    times.push_back({{trial.points_lost, trial.milliseconds}, label, colour});
    rows.push_back({{.text = label, .dot = colour},
                    {format_bytes(trial.bytes),
                     static_cast<double>(trial.bytes) / static_cast<double>(source.bytes)},
                    {fmt::format("{:.3g}", trial.milliseconds)},
                    {fmt::format("{:.2f}", trial.points_lost)}});
  }
  page.add_heading("Trials");
  page.add_text(
      "Green is written, blue is within the limit on the loss, and red is over it. Losses are on "
      "the samples for choosing. Times are of Pare's runtime, on one thread of the machine that "
      "searched.");
  page.add_pictures(
      {draw_dots("Size, MB", "points lost", sizes), draw_dots("Time, ms", "points lost", times)});
  page.add_table({"Settings", "Size", "ms", "Points lost"}, rows);
  return page;
}

}  // namespace pare
