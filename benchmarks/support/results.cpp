#include "support/results.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <ostream>

#include "support/cases.hpp"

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
  constexpr int widths[] = {-40, 11, -24, 11, 7, 8, -1};
  for (size_t i = 0; i < cells.size(); ++i) {
    out << (i > 0 ? "  " : "") << (widths[i] < 0 ? std::left : std::right)
        << std::setw(std::abs(widths[i])) << cells[i];
  }
  out << '\n';
}

/// The name and time of the fastest implementation that is not ours, or null.
const std::pair<const std::string, double>* best_peer(const case_result& c) {
  const std::pair<const std::string, double>* peer = nullptr;
  for (const auto& entry : c.seconds) {
    if (entry.first.rfind("warpline", 0) != 0 && (peer == nullptr || entry.second < peer->second))
      peer = &entry;
  }
  return peer;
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
    const auto* peer = best_peer(c);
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
                 c.ceiling == "tensor" || c.ceiling == "arithmetic"
                     ? fixed(c.work / seconds / 1e12, 0) + " TFLOP/s, " + c.note
                     : c.note});
    }
  }
  out << "A ratio above 1 means that warpline is faster. Indented rows are variants of ours.\n";
}

void results::print_sweeps(std::ostream& out) const {
  struct sweep {
    int shapes = 0;
    std::vector<std::pair<double, std::string>> ratios;  // Each with its case.
  };
  std::map<std::string, sweep> sweeps;
  for (const case_result& c : cases_) {
    if (sweep_of(c.name).empty()) continue;
    sweep& s = sweeps[sweep_of(c.name)];
    ++s.shapes;
    const auto* peer = best_peer(c);
    if (const auto ours = c.seconds.find("warpline"); peer != nullptr && ours != c.seconds.end())
      s.ratios.emplace_back(peer->second / ours->second, c.name);
  }
  for (const auto& [name, s] : sweeps) {
    out << name << ": " << s.ratios.size() << " of " << s.shapes << " shapes measured";
    if (!s.ratios.empty()) {
      double logarithms = 0;
      for (const auto& ratio : s.ratios) logarithms += std::log(ratio.first);
      const auto& worst = *std::min_element(s.ratios.begin(), s.ratios.end());
      out << ", geometric mean " << fixed(std::exp(logarithms / s.ratios.size()), 2) << ", worst "
          << fixed(worst.first, 2) << " at " << worst.second;
    }
    out << '\n';
  }
}

}  // namespace bench
