// Collects what Google Benchmark measures, for the JSON file and the closing table.
#pragma once

#include <benchmark/benchmark.h>

#include <iosfwd>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace bench {

struct case_result {
  std::string name;
  std::string note;  // The state of L2, or why the case did not run.
  std::string ceiling;
  double work = 0;
  std::map<std::string, double> seconds;  // The median, by implementation.
};

/// One reporter for many runs of Google Benchmark, one per case.
class results : public benchmark::BenchmarkReporter {
 public:
  results() { json_.SetOutputStream(&text_); }

  case_result& begin_case(const std::string& name) {
    return cases_.emplace_back(case_result{name, "", "", 0, {}});
  }
  case_result& current() { return cases_.back(); }
  bool empty() const { return cases_.empty(); }

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;

  /// Ends the JSON and returns it, without the host's name and the program's path.
  std::string finish_json();

  void print_table(std::ostream& out) const;

  /// A line for each sweep: the geometric mean of its ratios, and the worst.
  void print_sweeps(std::ostream& out) const;

 private:
  double ceiling_rate(const std::string& name) const;

  std::vector<case_result> cases_;
  std::stringstream text_;
  benchmark::JSONReporter json_;
  bool started_ = false;
};

}  // namespace bench
