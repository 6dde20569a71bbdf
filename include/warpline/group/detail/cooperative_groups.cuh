// Cooperative Groups, safe beside a user's using-directives.
#pragma once

// Its headers write `cuda::`, which a using-directive for OpenCV's or ATen's namespace would make
// ambiguous. Name lookup finds this alias first.
#include <cuda/std/type_traits>
namespace cooperative_groups {
namespace cuda = ::cuda;  // NOLINT(misc-unused-alias-decls)
}  // namespace cooperative_groups

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

namespace cg = ::cooperative_groups;

}  // namespace detail
WARPLINE_END
