#include "tools/report/checks.h"

#include <fmt/core.h>

#include <algorithm>

namespace pare {

bool Checks::all_passed() const { return std::ranges::all_of(checks_, &Check::passed); }

void Checks::print() const {
  for (const Check& check : checks_)
    print_line(fmt::format("{}  {}: {}", check.passed ? "pass" : "FAIL", check.name, check.detail));
}

Json Checks::to_json() const {
  Json list = Json::array();
  for (const Check& check : checks_)
    list.push_back({{"name", check.name}, {"passed", check.passed}, {"detail", check.detail}});
  return list;
}

std::string Checks::to_junit(const std::string& suite) const {
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"{}\" tests=\"{}\" "
      "failures=\"{}\">\n",
      markup_text(suite), checks_.size(), std::ranges::count(checks_, false, &Check::passed));
  for (const Check& check : checks_) {
    const std::string detail = markup_text(check.detail);
    xml += fmt::format("  <testcase classname=\"pare.verify\" name=\"{}\">{}</testcase>\n",
                       markup_text(check.name),
                       check.passed ? fmt::format("<system-out>{}</system-out>", detail)
                                    : fmt::format("<failure message=\"{}\"/>", detail));
  }
  return xml + "</testsuite>\n";
}

}  // namespace pare
