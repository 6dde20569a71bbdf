// Sources and sinks whose base or extents only the device knows.
#pragma once

#include <cuda/std/array>

#include <warpline/memory/detail/device_map.cuh>

WARPLINE_BEGIN

template <class Array>
class on_device;

/// Room in global memory for a `source` or a `sink` that device code describes, such as
/// `on_device<source<tile>>`. Allocate it as a `buffer`, or with `cudaMalloc`.
template <template <class, class...> class Array, class Tile, class... Options>
class alignas(128) on_device<Array<Tile, Options...>> {
  using how = detail::transfer<Tile, Options...>;
  using element = typename Tile::value_type;
  static constexpr bool writable =
      ::cuda::std::is_same_v<Array<Tile, Options...>, sink<Tile, Options...>>;
  using pointer = ::cuda::std::conditional_t<writable, element*, const element*>;
  using each_dimension = ::cuda::std::array<int64_t, Tile::rank>;
  using outer_dimensions = ::cuda::std::array<int64_t, Tile::rank - 1>;
  static constexpr int last = Tile::rank - 1;
  static constexpr bool wants_map = last > 0 && how::tma;
  static_assert(!how::is_sliced, "warpline: a sliced source is made on the host");

 public:
  /// One thread calls it, while no copy that uses the array is in flight. The arguments and rules
  /// are those of `make_source`. A broken rule ends the kernel, and a checked build names it.
  WARPLINE_DEVICE void set(pointer data, const each_dimension& extents,
                           const outer_dimensions& strides, WARPLINE_SITE) {
    detail::expect(ptx::is_global(this), site, "an on_device array must be in global memory");
    auto& array = detail::array_access::fields(array_);
    bool empty = false;
#pragma unroll
    for (int d = 0; d <= last; ++d) {
      if (extents[d] < 0 || extents[d] > how::most)
        detail::fail(site, "", "extent {} is {}; it must be 0 to {}", d, extents[d], how::most);
      array.extents[d] = extents[d];
      array.starts[d] = detail::larger<int64_t>(extents[d] - how::layout::stored(d) + 1, 0);
      empty = empty || extents[d] == 0;
    }
    array.empty = empty;
    // TMA faults on an unmapped base, though it reads nothing from an empty array.
    array.base =
        empty ? reinterpret_cast<char*>(this) : reinterpret_cast<char*>(const_cast<element*>(data));
    if (!empty && (data == nullptr || !detail::is_aligned(data, alignof(element))))
      detail::fail(site, "", "data is null, or not aligned to its element type");
    bool aligned = empty || detail::is_aligned(data, 16);
    array.strides[last] = sizeof(element);
    if constexpr (last > 0) {
#pragma unroll
      for (int d = 0; d < last; ++d) {
        const bool used = !empty && extents[d] > 1;
        const int64_t bytes = used ? stride_bytes(d, strides[d], extents[last], site) : 16;
        array.strides[d] = bytes;
        aligned = aligned && bytes % 16 == 0;
      }
    }
    if (!aligned && !how::unaligned) {
      detail::fail(site, "",
                   "the base and the strides must be multiples of 16 bytes; use any_alignment");
    }
    array.aligned = aligned;
    array.mapped = wants_map && detail::writes_maps && aligned;
    if constexpr (wants_map && detail::writes_maps) {
      if (aligned) detail::write_map<Tile, Options...>(array);
    }
  }

  /// `set` for `count` elements, at rank 1.
  WARPLINE_DEVICE void set(pointer data, int64_t count, WARPLINE_SITE) {
    static_assert(last == 0, "warpline: a count describes an array of rank 1");
    set(data, each_dimension{count}, outer_dimensions{}, site);
  }

  /// `set` for a matrix. `pitch` is the distance between rows, in elements.
  WARPLINE_DEVICE void set(pointer data, int64_t rows, int64_t columns, int64_t pitch,
                           WARPLINE_SITE) {
    static_assert(last == 1, "warpline: rows, columns and pitch describe an array of rank 2");
    set(data, each_dimension{rows, columns}, outer_dimensions{pitch}, site);
  }

  /// The array. Every thread that copies with it calls this itself, after an earlier kernel's `set`
  /// or one that it has synchronised with. Keep the reference until the next `set`.
  WARPLINE_DEVICE const Array<Tile, Options...>& get(WARPLINE_SITE) const {
    const auto& array = detail::array_access::fields(array_);
    if constexpr (wants_map && WARPLINE_ARCH >= 900) {
      if (!how::unaligned && !array.mapped) {
        detail::fail(site, "",
                     "this on_device array has no tensor map; set it in code compiled for sm_90a, "
                     "or use any_alignment");
      }
      detail::acquire_map(array.map);
    }
    return array_;
  }

 private:
  WARPLINE_DEVICE static int64_t stride_bytes(int d, int64_t stride, int64_t row,
                                              detail::call_site site) {
    constexpr int64_t size = sizeof(element);
    if (stride >= (int64_t{1} << 40) / size || (stride < row && (writable || stride != 0))) {
      detail::fail(site, "", "stride {} is {} elements; it must be a row of {} to 2^40 bytes", d,
                   stride, row);
    }
    return stride * size;
  }

  Array<Tile, Options...> array_;
};

WARPLINE_END
