#include "support/results.hpp"

#include <algorithm>
#include <iomanip>
#include <ostream>

namespace bench {
namespace {

std::string fixed(double value, int decimals) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(decimals) << value;
  return out.str();
}

std::string duration(double seconds) {
  if (seconds < 1e-6) return fixed(seconds * 1e9, 2) + " ns";
  return seconds < 1e-3 ? fixed(seconds * 1e6, 2) + " us" : fixed(seconds * 1e3, 3) + " ms";
}

void print_row(std::ostream& out, const std::vector<std::string>& cells) {
  constexpr int widths[] = {-38, 11, -24, 11, 7, 8, -1};
  for (size_t i = 0; i < cells.size(); ++i) {
    out << (i > 0 ? "  " : "") << (widths[i] < 0 ? std::left : std::right)
        << std::setw(std::abs(widths[i])) << cells[i];
  }
  out << '\n';
}

}  // namespace

bool results::ReportContext(const Context& context) {
  if (!started_) json_.ReportContext(context);
  started_ = true;
  return true;
}

void results::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    const bool median = run.aggregate_name == "median";
    // A case that did not run has one entry, and it is no repetition.
    if (median || run.aggregate_name == "cv" || run.repetitions == 1) json_.ReportRuns({run});
    if (!median) continue;
    const std::string& name = run.run_name.function_name;
    current().seconds[name.substr(name.rfind('/') + 1)] =
        run.GetAdjustedRealTime() / benchmark::GetTimeUnitMultiplier(run.time_unit);
  }
}

std::string results::finish_json() {
  json_.Finalize();
  std::string kept;
  for (std::string line; std::getline(text_, line);) {
    if (line.find("\"host_name\":") == std::string::npos &&
        line.find("\"executable\":") == std::string::npos)
      kept += line + '\n';
  }
  return kept;
}

/// The best rate of any implementation in the ceiling's own case, or 0 if that did not run.
double results::ceiling_rate(const std::string& name) const {
  double best = 0;
  for (const case_result& c : cases_) {
    if (c.name != "ceiling/" + name) continue;
    for (const auto& [implementation, seconds] : c.seconds) best = std::max(best, c.work / seconds);
  }
  return best;
}

void results::print_table(std::ostream& out) const {
  print_row(out, {"case", "warpline", "best peer", "its time", "ratio", "ceiling", ""});
  for (const case_result& c : cases_) {
    if (c.seconds.empty()) {
      out << c.name << ": " << c.note << '\n';
      continue;
    }
    const std::pair<const std::string, double>* peer = nullptr;
    for (const auto& entry : c.seconds) {
      if (entry.first.rfind("warpline", 0) != 0 && (peer == nullptr || entry.second < peer->second))
        peer = &entry;
    }
    const std::string peer_name = peer != nullptr ? peer->first : "-";
    const std::string peer_time = peer != nullptr ? duration(peer->second) : "-";
    if (c.name.rfind("ceiling/", 0) == 0) {
      const std::string unit = c.ceiling == "tensor" ? " TFLOP/s" : " TB/s";
      print_row(out, {c.name, "-", peer_name, peer_time, "-", "-",
                      fixed(ceiling_rate(c.ceiling) / 1e12, 2) + unit});
    }
    for (const auto& [name, seconds] : c.seconds) {
      if (name.rfind("warpline", 0) != 0) continue;
      const double ceiling = ceiling_rate(c.ceiling);
      print_row(out,
                {name == "warpline" ? c.name : "  " + name.substr(std::string("warpline_").size()),
                 duration(seconds), peer_name, peer_time,
                 peer != nullptr ? fixed(peer->second / seconds, 2) : "-",
                 ceiling > 0 ? fixed(100 * c.work / seconds / ceiling, 0) + "%" : "-",
                 c.ceiling == "tensor" ? fixed(c.work / seconds / 1e12, 0) + " TFLOP/s, " + c.note
                                       : c.note});
    }
  }
  out << "A ratio above 1 means that warpline is faster. Indented rows are variants of ours.\n";
}

}  // namespace bench
