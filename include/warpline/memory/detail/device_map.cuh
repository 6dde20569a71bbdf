// Writing a TMA tensor map from device code.
#pragma once

#include <cuda/ptx>
#include <cuda/std/utility>

#include <warpline/memory/source.cuh>

WARPLINE_BEGIN
namespace detail {

/// Whether the target has tensormap.replace, which the same ones do as have setmaxnreg.
inline constexpr bool writes_maps = has_setmaxnreg;

/// The PTX ISA's code for an element type. Only a reducing store cares about more than its size.
template <class T>
inline constexpr int element_code =
    ::cuda::std::is_same_v<T, __half>          ? 6
    : ::cuda::std::is_same_v<T, float>         ? 7
    : ::cuda::std::is_same_v<T, __nv_bfloat16> ? 10
                                               : int{sizeof(T) < 8 ? sizeof(T) / 2 : 4};

/// TMA counts dimensions from the innermost.
template <class How, int Inner, int Rank>
WARPLINE_DEVICE void write_dimension(array_fields<Rank>& array) {
  namespace p = ::cuda::ptx;
  constexpr int d = Rank - 1 - Inner;
  constexpr p::n32_t<Inner> which{};
  const int64_t extent = array.empty ? 1 : array.extents[d] * (Inner == 0 ? How::map_elements : 1);
  p::tensormap_replace_global_dim(p::space_global, array.map, which, static_cast<unsigned>(extent));
  p::tensormap_replace_box_dim(p::space_global, array.map, which, How::box(d));
  p::tensormap_replace_element_size(p::space_global, array.map, which, 1);  // The step.
  if constexpr (Inner > 0) {
    p::tensormap_replace_global_stride(p::space_global, array.map, p::n32_t<Inner - 1>{},
                                       array.empty ? int64_t{16} : array.strides[d]);
  }
  if constexpr (Inner + 1 < Rank) detail::write_dimension<How, Inner + 1>(array);
}

/// One thread calls it, for fields in global memory that have passed every rule. Those parts of the
/// map that it does not name are right as zeros.
template <class Tile, class... Options>
WARPLINE_DEVICE void write_map(array_fields<Tile::rank>& array) {
  namespace p = ::cuda::ptx;
  constexpr int swizzle = layout_of<Tile>::swizzle;
#pragma unroll
  for (int i = 0; i < 8; ++i) reinterpret_cast<uint4*>(array.map)[i] = {};
  p::tensormap_replace_global_address(p::space_global, array.map,
                                      reinterpret_cast<uint64_t>(array.base));
  p::tensormap_replace_rank(p::space_global, array.map, Tile::rank - 1);
  detail::write_dimension<transfer<Tile, Options...>, 0>(array);
  p::tensormap_replace_elemtype(p::space_global, array.map,
                                p::n32_t<element_code<typename Tile::value_type>>{});
  p::tensormap_replace_swizzle_mode(p::space_global, array.map,
                                    p::n32_t<(swizzle == 128 ? 3 : swizzle / 32)>{});
  // TMA reads maps by a path of its own, which must see these writes.
  p::fence_proxy_tensormap_generic(p::sem_release, p::scope_gpu);
}

/// Keeps the caller's later copies from using what TMA has cached of an older map at this address.
WARPLINE_DEVICE void acquire_map([[maybe_unused]] const void* map) {
#if WARPLINE_ARCH >= 900
  namespace p = ::cuda::ptx;
  p::fence_proxy_tensormap_generic(p::sem_acquire, p::scope_gpu, map, p::n32_t<128>{});
  // ptxas may leave the fence running behind a copy that follows. Waiting for a batch ends it.
  p::cp_async_bulk_commit_group();
  p::cp_async_bulk_wait_group_read(p::n32_t<0>{});
#endif
}

}  // namespace detail
WARPLINE_END
