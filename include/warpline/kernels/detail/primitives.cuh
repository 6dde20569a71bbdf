// What every kernel is built on: the public API, under the names that a user gives it.
#pragma once

#include <warpline/host/named_range.cuh>
#include <warpline/warpline.cuh>

WARPLINE_BEGIN
namespace kernels {

namespace wl = ::warpline;
namespace cg = ::cooperative_groups;

// It hides the primitives' namespace of that name from the kernels.
namespace detail {}

}  // namespace kernels
WARPLINE_END
