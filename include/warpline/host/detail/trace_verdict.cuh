// What limits a traced kernel, from the times of its roles.
#pragma once

#include <warpline/host/detail/trace_table.cuh>

WARPLINE_BEGIN
namespace detail {

struct trace_verdict {
  bottleneck limit = bottleneck::unknown;
  ::std::string words;
};

/// Judges the run that took longest, among those that have a ring, a loop or turns.
class judge {
 public:
  static trace_verdict of(const timeline& all, const ::std::vector<role_times>& times) {
    if (times.empty()) {
      return {bottleneck::unknown,
              "nothing was recorded: no chosen block ran a role, a multi-stage loop or a span"};
    }
    const role_times* longest = nullptr;
    for (size_t i = 0; i < times.size(); ++i) {
      const bool counts =
          !all.roles[i].encloses_roles &&
          ::std::any_of(times[i].waits.begin(), times[i].waits.end(),
                        [](const wait_times& w) { return w.what <= waiting_for::turn; });
      if (counts && (longest == nullptr || times[i].seconds > longest->seconds))
        longest = &times[i];
    }
    if (longest == nullptr)
      return {bottleneck::unknown, "no wait for a stage or a turn was recorded"};
    judge run;
    for (size_t i = 0; i < times.size(); ++i) {
      if (times[i].run != longest->run) continue;
      double busy = 0;
      for (const double share : times[i].busy) busy += share;
      run.roles_.push_back({&all.roles[i], &times[i],
                            "the " + detail::printable(detail::title_of(all, all.roles[i])),
                            busy / static_cast<double>(times[i].busy.size())});
    }
    trace_verdict found = run.decide();
    if (times.back().run > 0)
      found.words.insert(0, "in run " + ::std::to_string(longest->run) + ", ");
    return found;
  }

 private:
  // Shares of a role's time.
  static constexpr double saturated = 0.8;
  static constexpr double unequal = 0.25;  // Between the busiest team and the least busy.
  static constexpr double notable = 0.15;

  struct role {
    const timeline_role* rings;
    const role_times* times;
    ::std::string name;
    double busy;

    /// Over all lines, and for a `ring` of -1 over all rings.
    double share(waiting_for what, int ring = -1) const {
      double sum = 0;
      for (const wait_times& w : times->waits) {
        if (w.what == what && (ring < 0 || w.ring == ring)) sum += w.share;
      }
      return sum;
    }
    ::std::string is_busy() const {
      return name + " is busy " + detail::percent(busy) + " of the time";
    }
    ::std::string waits(waiting_for what, int ring = -1) const {
      return name + " waits " + detail::percent(share(what, ring)) + " of the time for " +
             detail::words_for(what, ring);
    }
  };

  trace_verdict decide() const {
    const role* busiest = roles_.data();
    const role* idlest = roles_.data();
    for (const role& r : roles_) {
      const auto& teams = r.times->busy;
      const auto [least, most] = ::std::minmax_element(teams.begin(), teams.end());
      if (*most - *least >= unequal) {
        return {bottleneck::teams, "team " + ::std::to_string(most - teams.begin()) + " of " +
                                       r.name + " is busy " + detail::percent(*most) +
                                       " of the time, and team " +
                                       ::std::to_string(least - teams.begin()) + " only " +
                                       detail::percent(*least) + ": share the work evenly"};
      }
      if (r.busy > busiest->busy) busiest = &r;
      if (r.busy < idlest->busy) idlest = &r;
    }
    if (busiest->busy < saturated) return longest_wait();
    if (roles_.size() > 1 && idlest->busy >= saturated) {
      return {bottleneck::none, "every role is busy " + detail::percent(idlest->busy) +
                                    " of the time or more: the roles are in balance"};
    }
    return limited_by(*busiest);
  }

  static trace_verdict limited_by(const role& r) {
    if (!r.rings->fills.empty() && r.rings->reads.empty())
      return {bottleneck::producer, r.is_busy() + ": give it less to do, or more warps"};
    return {bottleneck::consumer, r.is_busy() + ": its own work is the limit, and loads keep up"};
  }

  /// No role is busy enough to be the limit, so they wait for each other or for memory.
  trace_verdict longest_wait() const {
    const role* waiter = roles_.data();
    waiting_for what = waiting_for::loads;
    double longest = 0;
    for (const role& r : roles_) {
      for (const waiting_for kind : {waiting_for::loads, waiting_for::turn, waiting_for::group}) {
        if (r.share(kind) <= longest) continue;
        longest = r.share(kind);
        waiter = &r;
        what = kind;
      }
    }
    if (what == waiting_for::turn)
      return {bottleneck::turns, waiter->waits(what) + ": the work within a turn is the limit"};
    if (what == waiting_for::group)
      return {bottleneck::teams, waiter->waits(what) + ": share the work and the copies evenly"};

    int ring = -1;
    for (const int read : waiter->rings->reads) {
      if (ring < 0 || waiter->share(what, read) > waiter->share(what, ring)) ring = read;
    }
    if (ring < 0) return {bottleneck::stages, waiter->waits(what) + ": add stages"};
    const ::std::string starved = waiter->waits(what, waiter->rings->reads.size() > 1 ? ring : -1);
    for (const role& r : roles_) {
      if (::std::count(r.rings->fills.begin(), r.rings->fills.end(), ring) == 0) continue;
      const double blocked = r.share(waiting_for::free_stage);
      if (blocked >= notable) {
        return {bottleneck::stages, starved + ", and " + r.name + ' ' + detail::percent(blocked) +
                                        " for free stages: add stages"};
      }
      if (r.busy >= 0.5) return limited_by(r);
    }
    return {bottleneck::short_run,
            starved + ", but free stages are seldom awaited: give each block more tiles"};
  }

  ::std::vector<role> roles_;
};

}  // namespace detail
WARPLINE_END
