#include "tools/report/checks.h"

#include <fmt/core.h>

#include <algorithm>

namespace pare {
namespace {

std::string xml_text(std::string_view text) {
  // Through JSON, which replaces bytes that are not UTF-8.
  const std::string valid =
      Json::parse(Json(printable(text)).dump(-1, ' ', false, Json::error_handler_t::replace));
  std::string escaped;
  for (const char c : valid)
    escaped += std::string_view("<>&\"'\n").find(c) == std::string_view::npos
                   ? std::string(1, c)
                   : fmt::format("&#{};", int{c});
  return escaped;
}

}  // namespace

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
      xml_text(suite), checks_.size(), std::ranges::count(checks_, false, &Check::passed));
  for (const Check& check : checks_) {
    const std::string detail = xml_text(check.detail);
    xml += fmt::format("  <testcase classname=\"pare.verify\" name=\"{}\">{}</testcase>\n",
                       xml_text(check.name),
                       check.passed ? fmt::format("<system-out>{}</system-out>", detail)
                                    : fmt::format("<failure message=\"{}\"/>", detail));
  }
  return xml + "</testsuite>\n";
}

}  // namespace pare
