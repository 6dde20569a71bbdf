// Where the time of a traced kernel went, as plain values.
#pragma once

#include <string>
#include <vector>

#include <warpline/core/config.cuh>

WARPLINE_BEGIN

/// What a team waited for.
enum class waiting_for : unsigned char {
  loads,        ///< A full stage of a ring or of a multi-stage loop.
  free_stage,   ///< An empty stage of a ring.
  turn,         ///< The turn.
  group,        ///< The other warps of a multi-stage loop.
  other_roles,  ///< The end of the run, after its own function has returned.
  products,     ///< The tensor cores: to take a product, or to finish one.
  stores,       ///< Its own tile stores.
  commit        ///< Its own cp.async copies, in a commit that blocks.
};

/// A role's waits of one kind at one line.
struct wait_times {
  waiting_for what = waiting_for::loads;  ///< The kind.
  int ring = -1;       ///< Counted from 0 in the order of shared memory, or -1 for none.
  ::std::string file;  ///< Of the call, or empty. A wait for a product names the product's call.
  int line = 0;        ///< Of the call.
  int64_t count = 0;   ///< Over all teams and blocks.
  double share = 0;    ///< Of the role's time, from 0 to 1.
};

/// A role's spans of one name at one line.
struct span_times {
  ::std::string name;  ///< As given to `traced`.
  ::std::string file;  ///< Of the call.
  int line = 0;        ///< Of the call.
  int64_t count = 0;   ///< Over all teams and blocks.
  double share = 0;    ///< Of the role's time, with the waits and spans inside them.
};

/// One role of one call of `run`, over all its teams, traced blocks and launches. Outside any role,
/// a multi-stage loop or a span counts as a role, and each warp that recorded it as a team.
struct role_times {
  ::std::string name;  ///< "producer", "consumer", "loop", or the span's name.
  int run = 0;         ///< Roles of the same call of `run` have the same number.
  double seconds = 0;  ///< The recorded time of one team of one block, on average.
  double working = 0;  ///< The share of that time outside all `waits`.
  /// For each team in order, the share in which it worked, or waited for its own products, stores
  /// or commits.
  ::std::vector<double> busy;
  ::std::vector<wait_times> waits;  ///< The longest first.
  ::std::vector<span_times> spans;  ///< The longest first.
};

/// What limits a traced kernel.
enum class bottleneck : unsigned char {
  unknown,    ///< No ring, loop or turn was recorded.
  none,       ///< Every role is busy.
  stages,     ///< Too few stages hide the latency of the loads, or memory is at its limit.
  producer,   ///< A role that only fills stages.
  consumer,   ///< A role that reads stages, or the work of a multi-stage loop.
  teams,      ///< Teams, or the warps of a loop, have unequal work.
  turns,      ///< What the teams do while they hold the turn.
  short_run,  ///< The blocks have so little work that filling and draining the ring dominate.
};

WARPLINE_END
