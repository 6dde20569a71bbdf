// A trace as stretches of time, from which its table, its verdict and its file are made.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include <warpline/core/detail/trace_event.cuh>
#include <warpline/host/trace_times.cuh>

WARPLINE_BEGIN
namespace detail {

/// Waits and spans nest. The others are things that a team holds, and may overlap anything.
enum class slice_kind : unsigned char { wait, span, stage, turn, product };

/// Times are cycles of the SM's 64-bit clock, and texts are places in `timeline::texts`.
struct slice {
  slice_kind kind = slice_kind::wait;
  waiting_for what = waiting_for::loads;
  int ring = -1;
  int stage = -1;
  size_t name = 0;
  size_t file = 0;
  int line = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

struct timeline_role {
  event kind = event::role_began;  // Or that of a loop or a span outside any role.
  int run = 0;
  unsigned index = 0;  // Among the roles of its run.
  size_t name = 0;
  size_t file = 0;
  int line = 0;
  bool encloses_roles = false;
  ::std::vector<int> fills;  // Rings.
  ::std::vector<int> reads;
};

/// A warp's time from taking its track to giving it back.
struct visit {
  unsigned block = 0;
  unsigned sm = 0;
  uint64_t global_ns = 0;  // At `begin`.
  int64_t begin = 0;
  int64_t end = 0;
  double begin_ns = 0;  // Since the start of the trace.
};

/// One team's time in one role of one launch.
struct stint {
  size_t role = 0;
  size_t visit = 0;
  unsigned team = 0;
  int64_t begin = 0;
  int64_t end = 0;
  ::std::vector<slice> slices;
};

struct timeline {
  ::std::vector<::std::string> texts{""};
  ::std::vector<timeline_role> roles;
  ::std::vector<visit> visits;
  ::std::vector<stint> stints;
  double cycles_per_ns = 1;
  int64_t events = 0;
  int64_t dropped = 0;

  size_t place_of(const ::std::string& text) {
    const auto found = ::std::find(texts.begin(), texts.end(), text);
    if (found != texts.end()) return static_cast<size_t>(found - texts.begin());
    texts.push_back(text);
    return texts.size() - 1;
  }

  double ns_of(const visit& during, int64_t clock) const {
    return during.begin_ns + (static_cast<double>(clock - during.begin) / cycles_per_ns);
  }
};

/// Orders the roles by run, and then by their position in it.
inline void sort_roles(timeline& all) {
  ::std::vector<timeline_role> sorted(all.roles.size());
  ::std::vector<size_t> places;
  for (const timeline_role& role : all.roles) {
    size_t place = 0;
    for (const timeline_role& other : all.roles) {
      if (other.run < role.run || (other.run == role.run && other.index < role.index)) ++place;
    }
    sorted[place] = role;
    places.push_back(place);
  }
  all.roles = sorted;
  for (stint& one : all.stints) one.role = places[one.role];
}

/// Puts the visits on one axis. The global timer is common to all SMs but coarse, so it only places
/// a launch of a block, and the SM's clock places that block's warps beside each other.
inline void place_visits(timeline& all) {
  constexpr double timer_step_ns = 2000;  // More than any GPU's.
  ::std::multimap<::std::pair<uint64_t, int64_t>, visit*> in_order;
  for (visit& v : all.visits) in_order.insert({{v.global_ns, v.begin}, &v});
  ::std::map<unsigned, visit> launches;  // Each block's latest, as one long visit.
  for (const auto& entry : in_order) {
    visit& v = *entry.second;
    const auto by_timer = static_cast<double>(v.global_ns - in_order.begin()->first.first);
    v.begin_ns = by_timer;
    const auto [at, is_first] = launches.insert({v.block, v});
    if (is_first) continue;
    visit& launch = at->second;
    const double by_clock = all.ns_of(launch, v.begin);
    const bool follows = v.sm == launch.sm && v.begin >= launch.begin;
    if (follows && (v.begin <= launch.end || ::std::abs(by_clock - by_timer) < timer_step_ns)) {
      v.begin_ns = by_clock;
      launch.end = detail::larger(launch.end, v.end);
    } else {
      v.begin_ns = detail::larger(by_timer, all.ns_of(launch, launch.end));
      launch = v;
    }
  }
}

/// A wait, in the words that follow "waiting for".
inline ::std::string words_for(waiting_for what, int ring) {
  const ::std::string of_ring = ring < 0 ? "" : " of ring " + ::std::to_string(ring);
  switch (what) {
    case waiting_for::loads:
      return "loads" + of_ring;
    case waiting_for::free_stage:
      return "free stages" + of_ring;
    case waiting_for::turn:
      return "the turn";
    case waiting_for::group:
      return "the other warps";
    case waiting_for::other_roles:
      return "the others to end";
    case waiting_for::products:
      return "products";
    case waiting_for::stores:
      return "stores";
    case waiting_for::commit:
      break;
  }
  return "copies before a commit";
}

/// "file:line" without the folders, or nothing if there is no file.
inline ::std::string source_line(const ::std::string& path, int line) {
  if (path.empty()) return "";
  return path.substr(path.find_last_of("/\\") + 1) + ':' + ::std::to_string(line);
}

/// `n / 10^places` with that many decimals, in any locale.
inline ::std::string decimal(int64_t n, size_t places) {
  ::std::string digits = ::std::to_string(n);
  if (digits.size() <= places) digits.insert(0, places + 1 - digits.size(), '0');
  return digits.insert(digits.size() - places, 1, '.');
}

}  // namespace detail
WARPLINE_END
