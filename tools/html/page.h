#pragma once

#include <optional>
#include <string>
#include <vector>

namespace pare {

// A self-contained HTML page with no scripts. It escapes all text that it is given.
class Page {
 public:
  struct Figure {
    std::string label;
    std::string value;
    std::string note = {};
  };
  struct Cell {
    std::string text;
    // A share of 1, drawn behind the text.
    std::optional<double> bar = {};
    // A dot of this CSS colour, before the text.
    std::string dot = {};
  };

  Page(std::string title, const std::string& subtitle);

  void add_heading(const std::string& text);
  void add_text(const std::string& text);
  void add_figures(const std::vector<Figure>& figures);
  void add_table(const std::vector<std::string>& headings,
                 const std::vector<std::vector<Cell>>& rows);
  // Side by side. These are markup, whose text their makers have escaped.
  void add_pictures(const std::vector<std::string>& svgs);

  void save(const std::string& path) const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace pare
