// From the events of a trace to its timeline.
#pragma once

#include <warpline/host/detail/raw_trace.cuh>
#include <warpline/host/detail/timeline.cuh>

WARPLINE_BEGIN
namespace detail {

class trace_decoder {
 public:
  static timeline decode(const raw_trace& raw) {
    trace_decoder decoder(raw);
    for (const raw_track& track : raw.tracks) decoder.read_track(track);
    decoder.number_rings();
    timeline& all = decoder.all_;
    // The global timer may step by a microsecond, so only long visits can give the clock's rate.
    all.cycles_per_ns = decoder.timed_ns_ > 0 && decoder.timed_cycles_ > 0
                            ? decoder.timed_cycles_ / decoder.timed_ns_
                            : raw.nominal_cycles_per_ns;
    all.dropped = raw.dropped;
    detail::place_visits(all);
    return ::std::move(all);
  }

 private:
  static constexpr uint64_t long_visit_ns = 20'000;

  struct ring {
    int address;
    int stages;
  };

  /// A stint that has not ended.
  struct reading {
    stint done;
    size_t depth = 0;  // Of the track, before it began.
    ::std::vector<ring> rings;
    ::std::vector<slice> spans;                       // That have not ended.
    ::std::map<::std::pair<event, int>, slice> held;  // By the event that will end the hold.
    ::std::vector<slice> in_flight;                   // Products, the oldest first.
    slice last_product;
    int64_t returned = -1;
  };

  explicit trace_decoder(const raw_trace& raw) {
    for (const auto& [address, text] : raw.texts) places_[address] = all_.place_of(text);
  }

  void read_track(const raw_track& track) {
    all_.events += static_cast<int64_t>(track.events.size());
    // A role inside a span is read twice: as a role, and as a part of the span.
    ::std::vector<reading> open;
    size_t depth = 0;
    now_ = 0;
    for (const trace_event& e : track.events) {
      const event kind = detail::kind_of(e);
      if (kind == event::opened) {
        now_ = static_cast<int64_t>(e.object);
        all_.visits.push_back(
            {track.block, static_cast<unsigned>(detail::line_of(e)), e.text, now_, now_, 0});
        continue;
      }
      now_ += detail::cycles_between(static_cast<unsigned>(now_), static_cast<unsigned>(e.stamp));
      visit& during = all_.visits.back();
      during.end = now_;
      if (kind == event::closed && e.text >= during.global_ns + long_visit_ns) {
        timed_ns_ += static_cast<double>(e.text - during.global_ns);
        timed_cycles_ += static_cast<double>(static_cast<int64_t>(e.object) - during.begin);
      }
      if (kind == event::ended && --depth == open.back().depth) end_stint(open);
      for (reading& r : open) read(r, e);
      if (kind >= event::role_began && kind <= event::span_began) {
        if (depth == 0 || (kind == event::role_began && role_facts::from(e.object).leads))
          open.push_back(begin_stint(e, track.warp, depth));
        ++depth;
      }
    }
    // The track was full. Up to its last event, all of the time is accounted for.
    while (!open.empty()) end_stint(open);
  }

  /// A slice at the event's time and line, with the name of the role, loop or span that it begins.
  slice slice_at(const trace_event& e, slice_kind kind) {
    slice s;
    s.kind = kind;
    s.file = places_[detail::file_of(e)];
    s.line = detail::line_of(e);
    s.begin = s.end = now_;
    const event began = detail::kind_of(e);
    if (began == event::role_began)
      s.name = all_.place_of(role_facts::from(e.object).produces ? "producer" : "consumer");
    if (began == event::loop_began) s.name = all_.place_of("loop");
    if (began == event::span_began) s.name = places_[detail::name_of(e)];
    return s;
  }

  reading begin_stint(const trace_event& e, unsigned warp, size_t depth) {
    const slice start = slice_at(e, slice_kind::span);
    const bool is_role = detail::kind_of(e) == event::role_began;
    const role_facts facts =
        is_role ? role_facts::from(e.object) : role_facts{0, warp, false, true};
    const ::std::string call = is_role ? ::std::to_string(e.text)
                                       : ::std::to_string(start.name) + ' ' +
                                             ::std::to_string(start.file) + ' ' +
                                             ::std::to_string(start.line);
    const int run = runs_.insert({call, static_cast<int>(runs_.size())}).first->second;
    size_t role = 0;
    while (role < all_.roles.size() &&
           (all_.roles[role].run != run || all_.roles[role].index != facts.index))
      ++role;
    if (role == all_.roles.size()) {
      all_.roles.push_back({detail::kind_of(e),
                            run,
                            facts.index,
                            start.name,
                            start.file,
                            start.line,
                            false,
                            {},
                            {}});
    }
    reading r;
    r.done = {role, all_.visits.size() - 1, facts.team, now_, now_, {}};
    r.depth = depth;
    return r;
  }

  void end_stint(::std::vector<reading>& open) {
    reading& r = open.back();
    while (!r.spans.empty()) end_span(r);
    end_role(r);
    r.done.end = now_;
    all_.stints.push_back(::std::move(r.done));
    open.pop_back();
  }

  void finish(reading& r, slice s) const {
    s.end = now_;
    r.done.slices.push_back(s);
  }

  void end_span(reading& r) {
    end_role(r);
    finish(r, r.spans.back());
    r.spans.pop_back();
  }

  /// All the time since a role's function returned is one wait.
  void end_role(reading& r) {
    if (r.returned < 0) return;
    finish(r, {slice_kind::wait, waiting_for::other_roles, -1, -1, 0, 0, 0, r.returned, 0});
    r.returned = -1;
  }

  void read(reading& r, const trace_event& e) {
    const event kind = detail::kind_of(e);
    timeline_role& role = all_.roles[r.done.role];
    if (kind == event::ended) {
      end_span(r);
    } else if (r.returned >= 0) {
      return;  // The library is draining the rings.
    } else if (kind == event::returned) {
      r.returned = now_;
    } else if (kind <= event::span_began) {
      role.encloses_roles |= kind == event::role_began;
      r.spans.push_back(slice_at(e, slice_kind::span));
    } else if (kind == event::fills_ring || kind == event::reads_ring) {
      const int address = detail::address_in(e);
      r.rings.insert(r.rings.begin(), {address, detail::line_of(e)});
      auto& own = kind == event::fills_ring ? role.fills : role.reads;
      if (::std::count(own.begin(), own.end(), address) == 0) own.push_back(address);
    } else if (kind <= event::turn_passed) {
      slice unused;
      const int what = detail::line_of(e);
      const auto hold =
          r.held.find({kind, kind == event::stage_let_go ? find_stage(r, what, unused) : what});
      if (hold == r.held.end()) return;
      finish(r, hold->second);
      r.held.erase(hold);
    } else {
      read_wait(r, e);
    }
  }

  /// Gives `s` the ring and stage of either of a stage's barriers. Returns the full one's address.
  static int find_stage(const reading& r, int address, slice& s) {
    constexpr int stride = barrier_stride;
    for (const ring& known : r.rings) {
      if (address < known.address || address >= known.address + (2 * known.stages * stride))
        continue;
      s.ring = known.address;
      s.stage = (address - known.address) / stride % known.stages;
      return known.address + (s.stage * stride);
    }
    return address;
  }

  void read_wait(reading& r, const trace_event& e) {
    slice wait = slice_at(e, slice_kind::wait);
    // It cannot have begun before the last wait or span ended, or before the open ones began.
    int64_t earliest = r.spans.empty() ? r.done.begin : r.spans.back().begin;
    for (auto s = r.done.slices.rbegin(); s != r.done.slices.rend(); ++s) {
      if (s->kind > slice_kind::span) continue;
      earliest = detail::larger(earliest, s->end);
      break;
    }
    const int64_t length = detail::cycles_between(static_cast<unsigned>(e.object >> 32),
                                                  static_cast<unsigned>(e.stamp));
    wait.begin = detail::larger(now_ - length, earliest);

    // A second wait for one stage, as `next` after `more`, begins its hold anew.
    const auto hold = [&](slice_kind kind, event until, int key) {
      slice& held = r.held[{until, key}] = wait;
      held.kind = kind;
      held.begin = now_;
    };
    const event kind = detail::kind_of(e);
    const int address = detail::address_in(e);
    if (kind == event::waited_for_full || kind == event::waited_for_empty) {
      wait.what = kind == event::waited_for_full ? waiting_for::loads : waiting_for::free_stage;
      hold(slice_kind::stage, event::stage_let_go, find_stage(r, address, wait));
    } else if (kind == event::waited_for_loop_stage) {
      wait.stage = address;
      hold(slice_kind::stage, event::loop_stage_let_go, wait.stage);
    } else if (kind == event::waited_for_turn || kind == event::waited_to_leave) {
      wait.what = waiting_for::turn;
      if (kind == event::waited_for_turn) hold(slice_kind::turn, event::turn_passed, address);
    } else if (kind == event::issued_product) {
      wait.what = waiting_for::products;
      r.last_product = wait;
      r.last_product.kind = slice_kind::product;
      r.in_flight.push_back(r.last_product);
      if (address == 0) retire(r, 0);
    } else if (kind == event::waited_for_products) {
      wait.what = waiting_for::products;
      retire(r, static_cast<size_t>(address));
      wait.file = r.last_product.file;
      wait.line = r.last_product.line;
    } else {
      wait.what = kind == event::waited_to_commit   ? waiting_for::commit
                  : kind == event::waited_for_group ? waiting_for::group
                                                    : waiting_for::stores;
    }
    finish(r, wait);
  }

  /// Ends all products but the newest `left`.
  void retire(reading& r, size_t left) {
    for (; r.in_flight.size() > left; r.in_flight.erase(r.in_flight.begin())) {
      r.last_product = r.in_flight.front();
      finish(r, r.last_product);
    }
  }

  /// Until now a ring was known by its address.
  void number_rings() {
    ::std::map<int, ::std::map<int, int>> numbers;  // By run and address.
    for (const timeline_role& role : all_.roles) {
      for (const int address : role.fills) numbers[role.run][address] = 0;
      for (const int address : role.reads) numbers[role.run][address] = 0;
    }
    for (auto& run : numbers) {
      int next = 0;
      for (auto& known : run.second) known.second = next++;
    }
    for (timeline_role& role : all_.roles) {
      for (int& address : role.fills) address = numbers[role.run][address];
      for (int& address : role.reads) address = numbers[role.run][address];
    }
    for (stint& one : all_.stints) {
      auto& of_run = numbers[all_.roles[one.role].run];
      for (slice& s : one.slices) s.ring = s.ring < 0 ? -1 : of_run[s.ring];
    }
  }

  timeline all_;
  ::std::map<uint64_t, size_t> places_;  // Of texts, by their address.
  ::std::map<::std::string, int> runs_;
  int64_t now_ = 0;
  double timed_cycles_ = 0;
  double timed_ns_ = 0;
};

}  // namespace detail
WARPLINE_END
