// The times of a trace's roles: adding them up, and printing them.
#pragma once

#include <warpline/host/detail/timeline.cuh>

WARPLINE_BEGIN
namespace detail {

/// Whether a team that waits for this is held up by others, and not by its own work.
inline bool is_idle(waiting_for what) { return what < waiting_for::products; }

/// `rows`, with their cycles turned into shares of `cycles`, and the longest first.
template <class Row>
::std::vector<Row> as_shares(const ::std::vector<Row>& rows, double cycles) {
  ::std::vector<Row> sorted;
  for (Row row : rows) {
    row.share /= cycles;
    auto place = sorted.begin();
    while (place != sorted.end() && place->share >= row.share) ++place;
    sorted.insert(place, row);
  }
  return sorted;
}

/// Adds a slice to the row of which `matches` holds, or to `fresh()`.
template <class Row, class Matches, class Fresh>
void add_to_row(::std::vector<Row>& rows, const slice& s, Matches matches, Fresh fresh) {
  auto row = ::std::find_if(rows.begin(), rows.end(), matches);
  if (row == rows.end()) row = rows.insert(row, fresh());
  ++row->count;
  row->share += static_cast<double>(s.end - s.begin);
}

inline role_times times_of(const timeline& all, size_t role) {
  role_times times;
  times.name = all.texts[all.roles[role].name];
  times.run = all.roles[role].run;
  struct team_cycles {
    int64_t all = 0;
    int64_t idle = 0;
    ::std::vector<unsigned> blocks;
  };
  ::std::map<unsigned, team_cycles> teams;
  for (const stint& one : all.stints) {
    if (one.role != role) continue;
    team_cycles& team = teams[one.team];
    team.all += one.end - one.begin;
    const unsigned block = all.visits[one.visit].block;
    if (team.blocks.empty() || team.blocks.back() != block) team.blocks.push_back(block);
    for (const slice& s : one.slices) {
      const ::std::string& file = all.texts[s.file];
      const ::std::string& name = all.texts[s.name];
      if (s.kind == slice_kind::wait) {
        if (detail::is_idle(s.what)) team.idle += s.end - s.begin;
        detail::add_to_row(
            times.waits, s,
            [&](const wait_times& w) {
              return w.what == s.what && w.ring == s.ring && w.line == s.line && w.file == file;
            },
            [&] { return wait_times{s.what, s.ring, file, s.line, 0, 0}; });
      } else if (s.kind == slice_kind::span) {
        detail::add_to_row(
            times.spans, s,
            [&](const span_times& t) {
              return t.line == s.line && t.name == name && t.file == file;
            },
            [&] { return span_times{name, file, s.line, 0, 0}; });
      }
    }
  }
  double cycles = 0;
  double tracks = 0;
  for (const auto& entry : teams) {
    const team_cycles& team = entry.second;
    cycles += static_cast<double>(team.all);
    tracks += static_cast<double>(team.blocks.size());
    times.busy.push_back(1 - (static_cast<double>(team.idle) /
                              static_cast<double>(detail::larger<int64_t>(team.all, 1))));
  }
  times.seconds = cycles / tracks / all.cycles_per_ns / 1e9;
  times.waits = detail::as_shares(times.waits, detail::larger(cycles, 1.0));
  times.spans = detail::as_shares(times.spans, detail::larger(cycles, 1.0));
  times.working = 1;
  for (const wait_times& w : times.waits) times.working -= w.share;
  times.working = detail::larger(times.working, 0.0);
  return times;
}

/// `text`, with control characters spelled out, so that it stays on its line.
inline ::std::string printable(const ::std::string& text) {
  constexpr const char* digits = "0123456789abcdef";
  ::std::string shown;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x20 && byte != 0x7f) {
      shown += c;
    } else {
      shown += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
  }
  return shown;
}

inline ::std::string percent(double share) {
  return ::std::to_string(::std::llround(100 * share)) + '%';
}

/// What tells a role from the others of its run.
inline ::std::string title_of(const timeline& all, const timeline_role& role) {
  const ::std::string& name = all.texts[role.name];
  if (role.kind == event::span_began) return "span \"" + name + '"';
  for (const timeline_role& other : all.roles) {
    if (other.run == role.run && other.name == role.name && other.index != role.index)
      return name + " (role " + ::std::to_string(role.index) + ')';
  }
  return name;
}

inline ::std::string table_row(double share, const ::std::string& count, const ::std::string& what,
                               const ::std::string& where) {
  const auto padded = [](const ::std::string& text, size_t width) {
    return ::std::string(width - detail::smaller(text.size(), width), ' ') + text;
  };
  return padded(detail::decimal(::std::llround(1000 * share), 1), 7) + '%' + padded(count, 9) +
         "  " + detail::printable(what + (where.empty() ? "" : " at " + where)) + '\n';
}

inline ::std::string table_of(const timeline& all, const ::std::vector<role_times>& roles) {
  ::std::string table;
  for (size_t i = 0; i < roles.size(); ++i) {
    const role_times& times = roles[i];
    const timeline_role& role = all.roles[i];
    const ::std::string where = detail::source_line(all.texts[role.file], role.line);
    if (roles.back().run > 0) table += "run " + ::std::to_string(role.run) + ", ";
    table += detail::printable(detail::title_of(all, role) + (where.empty() ? "" : " at " + where));
    table += ": " + detail::decimal(::std::llround(times.seconds * 1e7), 1) + " us, busy";
    for (const double busy : times.busy) table += ' ' + detail::percent(busy);
    table += '\n' + detail::table_row(times.working, "", "working", "");
    for (const wait_times& w : times.waits) {
      table += detail::table_row(w.share, ::std::to_string(w.count) + 'x',
                                 "waiting for " + detail::words_for(w.what, w.ring),
                                 detail::source_line(w.file, w.line));
    }
    for (const span_times& s : times.spans) {
      table += detail::table_row(s.share, ::std::to_string(s.count) + 'x',
                                 "in all, within \"" + s.name + '"',
                                 detail::source_line(s.file, s.line));
    }
  }
  if (all.dropped > 0) {
    table += ::std::to_string(all.dropped) + " of " + ::std::to_string(all.dropped + all.events) +
             " events were dropped. The times are those of the rest. Raise events_per_warp, or "
             "trace less work.\n";
  }
  return table;
}

}  // namespace detail
WARPLINE_END
