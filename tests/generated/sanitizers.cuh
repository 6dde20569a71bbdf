// The correct programs that compute-sanitizer reports. docs/testing.md gives the reasons.
#pragma once

#include "generated/steps.cuh"

namespace steps {

inline bool has_teams(step s) {
  return s.in_role || s.who == group::halves || s.who == group::uneven;
}

inline bool moves_items(const program& p, group who) {
  return std::any_of(p.at, p.at + p.size, [&](step s) {
    return s.who == who && s.what >= op::exchange && s.what <= op::partition_in_scratch;
  });
}

inline bool misleads_racecheck(const program& p, int arch) {
  if (moves_items(p, group::octet) && moves_items(p, group::scattered)) return true;
  int tma_loads = 0;
  for (int i = 0; i < p.size; ++i) {
    const step s = p.at[i];
    const bool by_atomics = s.what == op::mutex || s.what == op::flag || s.who == group::tile64;
    const bool loop = s.what == op::multistage || s.what == op::pages;
    const bool by_tma =
        arch >= 90 && (s.what == op::copy_on_barrier || loop || s.what == op::ring_load);
    const bool own_barrier =
        s.what == op::barrier || s.what == op::copy_on_barrier || (by_tma && loop);
    const bool one_warp = s.who <= group::scattered || s.who == group::uneven;
    const bool in_software = arch < 80 && (own_barrier || s.in_role || s.who == group::cluster);
    const step before = p.at[std::max(i - 1, 0)];
    const bool same_teams = before.in_role ? s.in_role : s.who == before.who;
    const bool after_teams = (has_teams(before) && !same_teams) || (has_teams(s) && is_wide(s));
    tma_loads += by_tma ? 1 : 0;
    if (by_atomics || s.what == op::rotation || (own_barrier && one_warp) || in_software ||
        after_teams)
      return true;
  }
  return tma_loads > 1;
}

inline bool misleads_synccheck(const program& p, int arch) {
  return arch == 80 && std::any_of(p.at, p.at + p.size, [](step s) {
           return s.what == op::copy_on_barrier || s.what == op::ring_load;
         });
}

/// For the tool that tests/sanitize is running, if any. The rules hold for a program that has a
/// launch to itself.
inline bool misleads_sanitizer(const program& p) {
  static const int arch = compiled_arch();
  static const bool racecheck = runs_under("racecheck");
  static const bool synccheck = runs_under("synccheck");
  return (racecheck && misleads_racecheck(p, arch)) || (synccheck && misleads_synccheck(p, arch));
}

}  // namespace steps
