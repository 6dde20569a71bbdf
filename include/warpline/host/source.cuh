// Making sources and sinks.
#pragma once

#include <array>

#include <warpline/core/tf32.cuh>
#include <warpline/host/detail/tensor_map.cuh>

WARPLINE_BEGIN

/// An array's `extents`, outermost first, and its `strides` in elements for all but the last
/// dimension, which is contiguous.
template <int Rank>
struct shape {
  ::std::array<int64_t, Rank> extents;
  ::std::array<int64_t, Rank - 1> strides;

  /// The shape of a row-major array of these extents, without gaps.
  static shape packed(const ::std::array<int64_t, Rank>& sizes) {
    shape s{sizes, {}};
    uint64_t stride = 1;
    for (int d = Rank - 1; d > 0; --d) s.strides[d - 1] = static_cast<int64_t>(stride *= sizes[d]);
    return s;
  }
};

namespace detail {

/// Checks every rule, with no call to CUDA.
template <class Tile, class... Options>
array_fields<Tile::rank> describe(const typename Tile::value_type* data, const shape<Tile::rank>& s,
                                  bool writable) {
  using how = transfer<Tile, Options...>;
  using T = typename Tile::value_type;
  constexpr int rank = Tile::rank;
  constexpr int64_t size = sizeof(T);
  constexpr const char* remedy = "; pad the array, or use the any_alignment option";
  constexpr int64_t most = how::most;
  array_fields<rank> array{};
  array.base = reinterpret_cast<char*>(const_cast<T*>(data));
  for (int d = 0; d < rank; ++d) {
    warpline::require(s.extents[d] >= 0 && s.extents[d] <= most, "extent ", d, " is ", s.extents[d],
                      "; at rank ", rank, " it must be 0 to ", most);
    array.extents[d] = s.extents[d];
    array.starts[d] = detail::larger<int64_t>(s.extents[d] - layout_of<Tile>::stored(d) + 1, 0);
    array.empty = array.empty || s.extents[d] == 0;
  }
  array.aligned = true;
  if (array.empty) return array;
  warpline::require(data != nullptr, "data is null, but the array is not empty");
  warpline::require(detail::is_aligned(data, alignof(T)),
                    "data is not aligned to its element type's ", alignof(T), " bytes");
  array.aligned = detail::is_aligned(data, 16);
  warpline::require(array.aligned || how::unaligned, "data is ",
                    reinterpret_cast<uintptr_t>(data) % 16,
                    " bytes past a 16-byte boundary, but must lie on one", remedy);
  array.strides[rank - 1] = size;
  for (int d = rank - 2; d >= 0; --d) {
    const int64_t stride = s.extents[d] == 1 ? 16 : s.strides[d];  // A single row's is never used.
    const ::std::string_view field =
        rank == 2 ? "pitch" : ::std::array{"stride 0", "stride 1", "stride 2", "stride 3"}[d];
    warpline::require(stride >= 0 && stride < (int64_t{1} << 40) / size, field, " is ", stride,
                      " elements; it must be at least 0 and below 2^40 bytes");
    warpline::require(
        s.extents[d] == 1 || stride >= s.extents[rank - 1] || (!writable && stride == 0), field,
        " is ", stride, " elements, less than a row of ", s.extents[rank - 1]);
    array.strides[d] = stride * size;
    array.aligned = array.aligned && array.strides[d] % 16 == 0;
    warpline::require(array.aligned || how::unaligned, field, " is ", stride, " elements (",
                      stride * size, " bytes), but must be a multiple of 16 bytes", remedy);
  }
  return array;
}

template <class Tile>
void set_slices(array_fields<Tile::rank>& array, slicing cut) {
  constexpr int rows = layout_of<Tile>::rows;
  const auto log2_of = [](const char* name, int value) {
    unsigned char bits = 0;
    while (bits < 4 && 1 << bits < value) ++bits;
    warpline::require(value == 1 << bits, "a slicing's ", name, " is ", value,
                      "; it must be 1, 2, 4, 8 or 16");
    return bits;
  };
  array.sharers_log2 = log2_of("blocks", cut.blocks);
  array.apart_log2 = log2_of("apart", cut.apart);
  // A slice is a whole number of swizzle periods.
  const int each = 8 * warpline::ceil_div(cut.rows == 0 ? rows : cut.rows, 8 * cut.blocks);
  warpline::require(cut.rows >= 0 && cut.rows <= rows && each * cut.blocks <= rows, "a tile of ",
                    rows, " rows cannot hold ", cut.rows == 0 ? rows : cut.rows, " in ", cut.blocks,
                    " equal slices of a multiple of 8");
  array.slice_rows = static_cast<unsigned short>(each);
}

template <template <class, class...> class Array, class Tile, class... Options>
Array<Tile, Options...> make_array(const typename Tile::value_type* data,
                                   const shape<Tile::rank>& s, [[maybe_unused]] slicing cut = {}) {
  Array<Tile, Options...> made;
  auto& fields = array_access::fields(made);
  fields = detail::describe<Tile, Options...>(
      data, s, ::std::is_same_v<decltype(made), sink<Tile, Options...>>);
  if constexpr (transfer<Tile, Options...>::is_sliced) detail::set_slices<Tile>(fields, cut);
  if (fields.empty) fields.base = address_of_nothing();
  if constexpr (Tile::rank > 1 && transfer<Tile, Options...>::tma) {
    if (fields.aligned && facts().arch >= 90) detail::encode_map<Tile, Options...>(fields);
  }
  return made;
}

template <int Rank, class Span>
shape<Rank> shape_of(const Span& span) {
  static_assert(Span::rank() == Rank, "warpline: an mdspan and its tiles have the same rank");
  static_assert(Span::is_always_strided(), "warpline: a source or sink needs a strided mdspan");
  shape<Rank> s{};
  for (size_t d = 0; d < Rank; ++d) s.extents[d] = static_cast<int64_t>(span.extent(d));
  for (size_t d = 0; d + 1 < Rank; ++d) s.strides[d] = static_cast<int64_t>(span.stride(d));
  warpline::require(span.empty() || span.extent(Rank - 1) == 1 || span.stride(Rank - 1) == 1,
                    "the mdspan's last stride is ", +span.stride(Rank - 1),
                    " elements, but must be 1; describe its transpose");
  return s;
}

template <class Tile, class T>
using if_floats_for_tf32 = ::std::enable_if_t<
    ::std::is_same_v<typename Tile::value_type, tf32>&& ::std::is_same_v<T, float>>;

}  // namespace detail

/// Does not compile: a source of `tf32` tiles takes its floats through `as_tf32`.
template <class Tile, class... Options, class T, class = detail::if_floats_for_tf32<Tile, T>>
source<Tile, Options...> make_source(const T*, const shape<Tile::rank>&, slicing = {}) {
  static_assert(detail::never<T>, "warpline: give a source of tf32 tiles as_tf32(floats)");
  return {};
}

/// The same refusal for a count, or for a matrix.
template <class Tile, class... Options, class T, class = detail::if_floats_for_tf32<Tile, T>>
source<Tile, Options...> make_source(const T* data, int64_t, int64_t = 0, int64_t = 0) {
  return warpline::make_source<Tile, Options...>(data, shape<Tile::rank>{});
}

/// Describes `data` as a source of `Tile`s for the current GPU, or throws `error` with the rule
/// that it breaks. An array with no elements is valid. It allocates nothing and may run during
/// capture.
template <class Tile, class... Options>
source<Tile, Options...> make_source(const typename Tile::value_type* data,
                                     const shape<Tile::rank>& s) {
  return detail::make_array<source, Tile, Options...>(data, s);
}

/// `make_source` with the option `sliced`. Without a `slicing`, each block loads its whole tile.
template <class Tile, class... Options>
source<Tile, Options...> make_source(const typename Tile::value_type* data,
                                     const shape<Tile::rank>& s, slicing cut) {
  static_assert(detail::is_one_of<sliced, Options...>,
                "warpline: a slicing needs the option sliced");
  return detail::make_array<source, Tile, Options...>(data, s, cut);
}

/// `make_source` for `count` elements, at rank 1.
template <class Tile, class... Options>
source<Tile, Options...> make_source(const typename Tile::value_type* data, int64_t count) {
  static_assert(Tile::rank == 1, "warpline: a count describes an array of rank 1");
  return warpline::make_source<Tile, Options...>(data, shape<1>{{count}, {}});
}

/// `make_source` for a matrix. `pitch` is the distance between rows, in elements.
template <class Tile, class... Options>
source<Tile, Options...> make_source(const typename Tile::value_type* data, int64_t rows,
                                     int64_t columns, int64_t pitch) {
  static_assert(Tile::rank == 2, "warpline: rows, columns and pitch describe an array of rank 2");
  return warpline::make_source<Tile, Options...>(data, shape<2>{{rows, columns}, {pitch}});
}

/// `make_source` for a `cuda::std::mdspan` or `std::mdspan` whose last dimension is contiguous.
template <class Tile, class... Options, class Span>
source<Tile, Options...> make_source(const Span& span) {
  return warpline::make_source<Tile, Options...>(span.data_handle(),
                                                 detail::shape_of<Tile::rank>(span));
}

/// Describes `data` as a sink of `Tile`s, by the rules of `make_source`. Its strides may not be 0.
template <class Tile, class... Options>
sink<Tile, Options...> make_sink(typename Tile::value_type* data, const shape<Tile::rank>& s) {
  return detail::make_array<sink, Tile, Options...>(data, s);
}

/// `make_sink` with the option `sliced`. A store then writes only the tile's first `rows`, a
/// multiple of 8. Unlike a `row_limit`, that leaves the store to TMA.
template <class Tile, class... Options>
sink<Tile, Options...> make_sink(typename Tile::value_type* data, const shape<Tile::rank>& s,
                                 int rows) {
  static_assert(detail::is_one_of<sliced, Options...>,
                "warpline: a slicing needs the option sliced");
  warpline::require(rows > 0 && rows % 8 == 0, "a sliced sink stores ", rows,
                    " rows; it must be a multiple of 8, from 8");
  return detail::make_array<sink, Tile, Options...>(data, s, {1, 1, rows});
}

/// `make_sink` for `count` elements, at rank 1.
template <class Tile, class... Options>
sink<Tile, Options...> make_sink(typename Tile::value_type* data, int64_t count) {
  static_assert(Tile::rank == 1, "warpline: a count describes an array of rank 1");
  return warpline::make_sink<Tile, Options...>(data, shape<1>{{count}, {}});
}

/// `make_sink` for a matrix. `pitch` is the distance between rows, in elements.
template <class Tile, class... Options>
sink<Tile, Options...> make_sink(typename Tile::value_type* data, int64_t rows, int64_t columns,
                                 int64_t pitch) {
  static_assert(Tile::rank == 2, "warpline: rows, columns and pitch describe an array of rank 2");
  return warpline::make_sink<Tile, Options...>(data, shape<2>{{rows, columns}, {pitch}});
}

/// `make_sink` for a `cuda::std::mdspan` or `std::mdspan` whose last dimension is contiguous.
template <class Tile, class... Options, class Span>
sink<Tile, Options...> make_sink(const Span& span) {
  return warpline::make_sink<Tile, Options...>(span.data_handle(),
                                               detail::shape_of<Tile::rank>(span));
}

WARPLINE_END
