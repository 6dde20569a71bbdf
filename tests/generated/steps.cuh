// The language of the pair tests. A program is a list of steps, each one primitive over one kind of
// group. interpreter.cuh runs programs on the GPU, and model.cuh says what they must give.
#pragma once

#include "support/scopes.cuh"

namespace steps {

constexpr unsigned threads = 256;
constexpr unsigned tile_words = 32;

enum class group : unsigned char {
  octet,  // Tiles of 8 lanes.
  warp,
  scattered,  // Two coalesced groups in each warp.
  role_team,  // Inside a role: teams of 2, 3 and 3 warps.
  tile64,
  halves,  // partition<4, 4>
  uneven,  // partition<1, 7>, on the same barrier ids.
  block_team,
  block,
  cluster,
  grid
};

enum class op : unsigned char {
  // Every group.
  sum,
  ordered,
  scan,
  broadcast,
  // Up to a block. The four `_in_scratch` share one scratch.
  float_sum,
  array_sum,
  arg_max,
  some_in_scratch,
  sum_in_scratch,
  scan_in_scratch,
  broadcast_in_scratch,
  count,
  rank_among_true,
  reserve,
  several,
  segmented,
  scan_items,
  exchange,
  sort,
  partition_in_scratch,
  top_k,
  copy,
  copy_on_barrier,
  store,
  store_ring,
  multistage,
  pages,
  barrier,
  mutex,
  flag,
  // Within a warp.
  shuffle,
  match,
  // Whole warps, in a number that their type knows.
  fragments,
  // The block.
  named_barrier,
  // Between roles.
  ring_load,
  ring_write,
  turn,
  rotation,
  ring_in_turns,
  // The cluster, then the grid.
  send,
  reopen,
  grid_barrier,
  last_block,
  // Groups up to a block, in a grid.
  queue
};

struct step {
  op what;
  group who;
  bool in_role;   // Such steps in a row are one run of roles.
  unsigned salt;  // Chooses the values, the roots and who is late.
};

struct program {
  static constexpr int capacity = 24;
  int size;
  step at[capacity];
};

/// The value that a thread brings. `thread` is its rank in its block, or for a wide step in the
/// grid.
__host__ __device__ inline unsigned value_of(step s, unsigned thread) {
  return mix(s.salt + thread);
}

/// The second item of a thread whose first is `x`.
__host__ __device__ inline unsigned second_of(unsigned x) { return mix(~x); }

/// Six segments, one of them empty, that cover any group.
constexpr cuda::std::array<int, 7> segment_offsets{{0, 1, 1, 5, 40, 130, 2000}};

/// Word i of the tile that a group moves. `home` tells the groups of a block apart.
__host__ __device__ inline unsigned word_of(step s, unsigned home, unsigned i) {
  return mix(~s.salt + (home * tile_words) + (i % tile_words));
}

__host__ __device__ inline bool is_picked(unsigned thread) { return mix(thread) % 3 == 0; }

__host__ __device__ inline unsigned home_of(group who, unsigned thread, unsigned first_member) {
  return who == group::scattered ? 32 + (thread / 32 * 2) + (is_picked(thread) ? 1 : 0)
                                 : first_member / 8;
}

__host__ __device__ inline unsigned queue_items(step s) { return s.salt % 200; }

__host__ __device__ inline bool is_wide(step s) {
  return s.who >= group::cluster || s.what == op::queue;
}

inline bool is_valid(step s) {
  if (s.in_role ? s.who > group::role_team : s.who == group::role_team) return false;
  if (s.what <= op::broadcast) return true;
  if (s.what == op::top_k) return s.who <= group::cluster;
  if (s.what <= op::flag) return s.who <= group::block;
  if (s.what <= op::match) return s.who <= group::scattered;
  if (s.what == op::fragments)
    return s.who == group::warp || (s.who >= group::role_team && s.who <= group::block_team);
  if (s.what == op::named_barrier) return s.who == group::block;
  if (s.what <= op::ring_in_turns) return s.who == group::role_team;
  if (s.what <= op::reopen) return s.who == group::cluster;
  if (s.what <= op::last_block) return s.who == group::grid;
  return !s.in_role && (s.who == group::octet || s.who == group::halves || s.who == group::block);
}

inline std::ostream& operator<<(std::ostream& out, const program& p) {
  constexpr const char* groups[] = {"octet",  "warp",    "scattered", "role_team",
                                    "tile64", "halves",  "uneven",    "block_team",
                                    "block",  "cluster", "grid"};
  constexpr const char* ops[] = {"sum",
                                 "ordered",
                                 "scan",
                                 "broadcast",
                                 "float_sum",
                                 "array_sum",
                                 "arg_max",
                                 "some_in_scratch",
                                 "sum_in_scratch",
                                 "scan_in_scratch",
                                 "broadcast_in_scratch",
                                 "count",
                                 "rank_among_true",
                                 "reserve",
                                 "several",
                                 "segmented",
                                 "scan_items",
                                 "exchange",
                                 "sort",
                                 "partition_in_scratch",
                                 "top_k",
                                 "copy",
                                 "copy_on_barrier",
                                 "store",
                                 "store_ring",
                                 "multistage",
                                 "pages",
                                 "barrier",
                                 "mutex",
                                 "flag",
                                 "shuffle",
                                 "match",
                                 "fragments",
                                 "named_barrier",
                                 "ring_load",
                                 "ring_write",
                                 "turn",
                                 "rotation",
                                 "ring_in_turns",
                                 "send",
                                 "reopen",
                                 "grid_barrier",
                                 "last_block",
                                 "queue"};
  static_assert(std::size(ops) == static_cast<size_t>(op::queue) + 1);
  for (int i = 0; i < p.size; ++i) {
    out << (i > 0 ? ", " : "") << ops[static_cast<int>(p.at[i].what)] << '('
        << groups[static_cast<int>(p.at[i].who)] << (p.at[i].in_role ? " in a role)" : ")");
  }
  return out;
}

}  // namespace steps
