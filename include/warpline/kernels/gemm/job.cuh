// A problem and its options, sorted into what the kernels need and what the choice needs.
#pragma once

#include <optional>

#include <cuda/std/optional>

#include <warpline/kernels/gemm/chain.cuh>
#include <warpline/kernels/gemm/method.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// The sizes of an array of patterns or of block scales.
struct side_array {
  int rows;
  int columns;
  int64_t pitch;
  repeated many;

  /// From the first to the last.
  int64_t elements() const {
    const int64_t matrices = many.stride == 0 ? (::std::min)(many.count, 1) : many.count;
    return matrices * rows == 0 ? 0 : (((matrices * rows) - 1) * pitch) + columns;
  }
};

/// All that a kernel is told about the product. `Many` is `batches`, `groups` or `none`.
template <class Problem, class Many = none, class Gate = none, class Epilogue = none,
          class Format = format<>>
struct job : parts_of<Problem, Format> {
  using parts = parts_of<Problem, Format>;
  static constexpr bool has_many = is_given<Many>;
  static constexpr bool is_batched = ::std::is_same_v<Many, batches>;
  static constexpr bool is_grouped = ::std::is_same_v<Many, groups>;
  static constexpr bool is_gated = is_given<Gate>;
  static constexpr bool has_epilogue = is_given<Epilogue>;
  /// The epilogue whose array a tile with spare registers reads ahead.
  using ahead = ::std::conditional_t<sizeof(typename parts::out) == 2,
                                     typename read_ahead<Epilogue>::type, none>;
  static constexpr bool needs_few_registers =
      !parts::promotes && is_light<Gate> && !(has_many && parts::has_scales) &&
      (has_many || parts::has_scales ? !has_epilogue : is_light<Epilogue, ahead>);
  static constexpr int weights = is_gated ? 2 : 1;  // The matrices that A is multiplied by.
  static_assert(!is_grouped || parts::a_order == order::k_major,
                "warpline: groups need a k_major A, since they may start at any row");

  static_assert(!is_gated || !::std::is_same_v<typename parts::out, int>,
                "warpline: the gated form needs a C that is not int");

  Problem p;
  Many many;
  Gate gate;
  Epilogue epilogue;
  Format stored;

  __host__ __device__ int matrices() const {
    if constexpr (is_given<Many>) return many.count;
    return 1;
  }
  repeated each_a() const {
    if constexpr (is_batched) return {many.count, many.a_stride};
    return {};
  }
  repeated each_b() const {
    if constexpr (is_given<Many>) return {many.count, many.b_stride};
    return {};
  }
  __host__ __device__ repeated each_c() const {
    if constexpr (is_batched) return {many.count, many.c_stride};
    return {};
  }

  /// The stages that cover K.
  __host__ __device__ int steps() const { return wl::ceil_div(p.k, parts::depth); }
  int b_columns() const { return detail::stored_columns(p.k, parts::is_sparse); }

  /// One such array for each matrix of `operand`, back to back.
  static side_array beside(repeated operand, int rows, int64_t columns, int64_t pitch) {
    return {rows,
            static_cast<int>(columns),
            pitch,
            {operand.count, operand.stride == 0 ? 0 : rows * pitch}};
  }
  side_array pattern_size() const {
    const int64_t words = wl::pattern_words(1, p.k);
    return beside(each_b(), wl::ceil_div(p.n, 16), words, words);
  }
  side_array a_scales_size() const {
    return beside(each_a(), steps(), p.m, stored.scaling.a_pitch);
  }
  side_array b_scales_size() const {
    return beside(each_b(), wl::ceil_div(p.n, 128), steps(), steps());
  }

  /// The bytes of all matrices that A is multiplied by.
  double b_bytes() const { return 1.0 * sizeof(*p.b) * weights * matrices() * p.n * b_columns(); }

  /// Whether B is too large to stay in L2, and all the blocks that need a part of it read it at the
  /// same time. Those of a group drift apart, so there most groups must fit one tile of `rows`.
  bool reads_b_once(int rows) const {
    return (is_grouped ? p.m <= 0.9 * rows * matrices() : p.m <= 1024) &&
           b_bytes() > 0.25 * static_cast<double>(wl::facts().l2);
  }

  __device__ auto* c_at(int matrix, int row, int column) const {
    return p.c + (matrix * each_c().stride) + (row * p.c_pitch) + column;
  }

  /// The most tiles of C that there can be.
  template <int Rows, int Width, int Blocks = 1>
  int64_t tile_count() const {
    if constexpr (is_grouped) return wl::grouped_tiles<Rows, Width>::most(many.count, p.m, p.n);
    return wl::batched_tiles<Rows, Width, Blocks>::count(matrices(), p.m, p.n);
  }

  /// The calling block's tiles of C. With groups it waits for the kernel that wrote their ends.
  template <int Rows, int Width, int Blocks = 1>
  __device__ __forceinline__ auto tiles() const {
    if constexpr (is_grouped) {
      wl::wait_for_previous_kernel();
      return wl::grouped_tiles<Rows, Width>(many.ends, many.count, p.m, p.n);
    } else {
      return wl::batched_tiles<Rows, Width, Blocks>(matrices(), p.m, p.n);
    }
  }

  /// The first of those, in a grid of `tile_count` blocks. Groups may have too few for all.
  template <int Rows, int Width>
  __device__ __forceinline__ ::cuda::std::optional<wl::matrix_tile> only_tile() const {
    const auto all = tiles<Rows, Width>();
    if (const auto first = all.begin(); first != all.end()) return *first;
    return {};
  }
};

/// The options that only the host needs.
struct wishes {
  ::std::optional<method> forced;
  scratch room{nullptr, 0};
  bool may_split = true;
};

/// A job, the wishes, and the `among` to choose from, or `none`.
template <class Job, class Tiles = none>
struct request {
  Job job;
  wishes wished;
};

template <class Option>
inline constexpr bool is_gate = false;
template <class T, class Activation>
inline constexpr bool is_gate<gated<T, Activation>> = true;

template <class Option>
inline constexpr bool is_among = false;
template <class... Tiles>
inline constexpr bool is_among<among<Tiles...>> = true;

template <class Tiles, class P, class Many, class Gate, class Epilogue, class Format>
request<job<P, Many, Gate, Epilogue, Format>, Tiles> request_of(const P& p, Many many, Gate gate,
                                                                Epilogue epilogue, Format stored,
                                                                wishes wished) {
  return {{{}, p, many, gate, epilogue, stored}, wished};
}

/// `r` with one more option.
template <class P, class Many, class Gate, class Epilogue, class Format, class Tiles, class Option>
auto with_option(request<job<P, Many, Gate, Epilogue, Format>, Tiles> r, const Option& option) {
  const auto& j = r.job;
  if constexpr (::std::is_same_v<Option, batches> || ::std::is_same_v<Option, groups>) {
    static_assert(!is_given<Many>, "warpline: gemm takes one option of batches and groups");
    return detail::request_of<Tiles>(j.p, option, j.gate, j.epilogue, j.stored, r.wished);
  } else if constexpr (is_gate<Option>) {
    static_assert(!is_given<Gate> && !is_given<Epilogue>,
                  "warpline: gemm takes gated once, and before its epilogues");
    static_assert(::std::is_same_v<decltype(option.up), decltype(j.p.b)>,
                  "warpline: the two matrices of gated have the same element type");
    return detail::request_of<Tiles>(j.p, j.many, option, j.epilogue, j.stored, r.wished);
  } else if constexpr (is_format<Option>) {
    return detail::request_of<Tiles>(j.p, j.many, j.gate, j.epilogue,
                                     detail::with_format(j.stored, option), r.wished);
  } else if constexpr (is_among<Option>) {
    return request<job<P, Many, Gate, Epilogue, Format>, Option>{j, r.wished};
  } else if constexpr (::std::is_same_v<Option, method>) {
    r.wished.forced = option;
    return r;
  } else if constexpr (::std::is_same_v<Option, scratch>) {
    r.wished.room = option;
    return r;
  } else if constexpr (::std::is_same_v<Option, same_bits_for_any_m>) {
    r.wished.may_split = false;
    return r;
  } else {
    return detail::request_of<Tiles>(
        j.p, j.many, j.gate, both<Epilogue, Option>{j.epilogue, option}, j.stored, r.wished);
  }
}

template <class Request>
Request with_options(const Request& r) {
  return r;
}
template <class Request, class First, class... Rest>
auto with_options(const Request& r, const First& first, const Rest&... rest) {
  return detail::with_options(detail::with_option(r, first), rest...);
}

template <class Problem, class... Options>
auto sorted(const Problem& p, const Options&... options) {
  return detail::with_options(
      detail::request_of<none>(detail::simplified(p), none{}, none{}, none{}, format<>{}, {}),
      options...);
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
