#pragma once

#include <string>
#include <vector>

#include "tools/report/output.h"

namespace pare {

// The gates that `pare verify` applied, and how each went.
class Checks {
 public:
  struct Check {
    std::string name;
    bool passed;
    std::string detail;
  };

  // `detail` gives the measured value, and the limit if it was missed.
  void add(std::string name, bool passed, std::string detail) {
    checks_.push_back({std::move(name), passed, std::move(detail)});
  }
  const std::vector<Check>& all() const { return checks_; }
  bool all_passed() const;

  void print() const;
  Json to_json() const;
  // A JUnit XML report with one test case per check.
  std::string to_junit(const std::string& suite) const;

 private:
  std::vector<Check> checks_;
};

}  // namespace pare
