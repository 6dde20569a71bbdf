// What a kernel's types ask of its launch. Device types state it, and the launcher checks it.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

/// In every field, zero means no requirement.
struct launch_needs {
  int threads = 0;
  int register_total = 0;  // Over all threads, after the roles have set their budgets.
  int registers_from = 0;  // The range of registers per thread that the kernel may start with.
  int registers_to = 0;
  int registers_after = 0;  // What a run leaves each thread with.
  int cluster_blocks = 0;   // A multicast ring's cluster; one block will also do.
  int stages = 0;
  size_t stage_bytes = 0;
};

WARPLINE_HOST_DEVICE constexpr launch_needs with_stages(launch_needs needs, int stages,
                                                        size_t stage_bytes, int cluster_blocks) {
  needs.stages = stages;
  needs.stage_bytes = stage_bytes;
  needs.cluster_blocks = cluster_blocks;
  return needs;
}

/// Specialised for roles and pipelines.
template <class T>
inline constexpr launch_needs needs_of = {};

}  // namespace detail
WARPLINE_END
