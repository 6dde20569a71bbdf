// The arguments of attention, and their checks.
#pragma once

#include <array>
#include <climits>
#include <cmath>

#include <cuda/std/tuple>

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::attention {

/// An array of [batch, head, row, head_size] at `data`, with the last dimension contiguous.
/// `batch_stride`, `head_stride` and `row_stride` count elements, and may come in any order of
/// size. They and `data` are multiples of 16 bytes.
template <class T>
struct tensor {
  T* data;
  int64_t batch_stride, head_stride, row_stride;
};

/// Where paged keys and values lie. K and V are then [page, head, row, head_size], and key j of
/// sequence b is row `j % rows` of page `table[b * stride + j / rows]`.
struct page_table {
  const int* table = nullptr;  ///< On the device. Null if the keys are not paged.
  int64_t stride = 0;          ///< Between the entries of two sequences.
  int rows = 0;                ///< In a page. A multiple of 16 is fastest.
  int count = 0;               ///< Pages in K, and in V.
};

/// The sizes and options of a call. Its pointers are to the device's memory.
///
/// Each query has a position among its sequence's keys. That is its own number, or with
/// `align_to_last_key`, such that the last query stands at the last key.
struct problem {
  int batches;    ///< The number of sequences.
  int heads;      ///< Of Q and of the output.
  int kv_heads;   ///< Each serves `heads / kv_heads` consecutive heads.
  int queries;    ///< Rows of Q and of the output, in each head.
  int keys;       ///< Rows of K and of V, in each head. With pages, the most in a sequence.
  int head_size;  ///< A multiple of 8 from 32 to 256.
  bool causal;    ///< A query sees no key after its position.
  float scale;    ///< Of the scores; usually 1 / sqrt(head_size).

  bool align_to_last_key = false;  ///< As decoding needs. False is PyTorch's `is_causal`.
  int window_before = -1;          ///< How many keys before its position a query sees; -1 for all.
  int window_after = -1;           ///< The same for those after it.

  /// `batches + 1` rows that never fall, if Q and the output are packed: sequence b has the rows
  /// from `query_starts[b]` up to the next. `queries` then counts all, and `batch_stride` is not
  /// used.
  const int* query_starts = nullptr;
  const int* key_starts = nullptr;   ///< The same for K and V.
  const int* key_lengths = nullptr;  ///< How many of its keys each sequence uses. Null for all.
  page_table pages = {};             ///< For paged keys.

  /// A structured binding names the first eight fields, which every problem gives.
  template <size_t Field>
  __host__ __device__ constexpr auto& get() & {
    return field_of<Field>(*this);
  }
  template <size_t Field>
  __host__ __device__ constexpr const auto& get() const& {
    return field_of<Field>(*this);
  }
  template <size_t Field>
  __host__ __device__ constexpr auto&& get() && {
    return ::cuda::std::move(field_of<Field>(*this));
  }

 private:
  template <size_t Field, class Problem>
  __host__ __device__ static constexpr auto& field_of(Problem& p) {
    return ::cuda::std::get<Field>(::cuda::std::tie(p.batches, p.heads, p.kv_heads, p.queries,
                                                    p.keys, p.head_size, p.causal, p.scale));
  }
};

/// Throws `wl::error` for a problem that `forward` cannot take.
inline void require_valid(const problem& p) {
  wl::require(p.batches >= 0 && p.heads >= 0 && p.queries >= 0 && p.keys >= 0, "there are ",
              p.batches, " batches, ", p.heads, " heads, ", p.queries, " queries and ", p.keys,
              " keys; none may be negative");
  wl::require(p.head_size >= 32 && p.head_size <= 256 && p.head_size % 8 == 0, "head_size is ",
              p.head_size, "; it must be a multiple of 8 from 32 to 256");
  wl::require(p.heads == 0 || (p.kv_heads > 0 && p.heads % p.kv_heads == 0), "kv_heads is ",
              p.kv_heads, "; it must divide the ", p.heads, " heads");
  wl::require(p.scale > 0 && ::std::isfinite(p.scale), "scale is ", p.scale,
              "; it must be positive and finite");
  wl::require(p.window_before >= -1 && p.window_after >= -1, "the window has ", p.window_before,
              " keys before and ", p.window_after, " after; each must be 0 or more, or -1 for all");
  wl::require(1.0 * (p.query_starts != nullptr ? 1 : p.batches) * p.heads * p.queries < 0x1p36 &&
                  int64_t{p.batches} * p.heads < (1 << 30),
              "there must be under 2^36 queries and 2^30 heads in all");
  if (p.pages.table == nullptr) return;
  wl::require(p.keys <= INT_MAX - 65535, "keys is ", p.keys, "; it must be at most 2^31 - 65536");
  wl::require(p.key_starts == nullptr, "there are both pages and key_starts; give key_lengths");
  wl::require(p.pages.rows > 0 && p.pages.count >= 0, "there are ", p.pages.count, " pages of ",
              p.pages.rows, " rows; a page must have a row, and the count must not be negative");
  wl::require(
      p.batches <= 1 || p.pages.stride == 0 || p.pages.stride >= wl::ceil_div(p.keys, p.pages.rows),
      "the page table's stride is ", p.pages.stride, ", too few entries for ", p.keys,
      " keys in pages of ", p.pages.rows);
}

namespace detail {

/// The size of the tiles that serve a head size. The columns past the head's are zeros.
constexpr int padded(int head_size) {
  return head_size <= 64 ? 64 : (head_size <= 128 ? 128 : 256);
}

/// Checks `p` against a build for one padded head size.
inline void require_head_size(const problem& p, int size) {
  wl::require(detail::padded(p.head_size) == size, "head_size is ", p.head_size,
              ", but this call was compiled for sizes from ", size == 64 ? 32 : (size / 2) + 8,
              " to ", size);
}

/// Checks the rules that TMA sets. The stride of a dimension with one index is never used.
template <class T>
wl::shape<4> shape_of(const char* name, tensor<T> t, const problem& p, int heads, int rows) {
  const wl::shape<4> s{{p.batches, heads, rows, p.head_size},
                       {t.batch_stride, t.head_stride, t.row_stride}};
  if (p.batches == 0 || heads == 0 || rows == 0) return s;
  wl::require(t.data != nullptr, name, " is null");
  wl::require(reinterpret_cast<uintptr_t>(t.data) % 16 == 0, name, " must be aligned to 16 bytes");
  for (int d = 0; d < 3; ++d) {
    const char* const along = ::std::array{"batch", "head", "row"}[d];
    const int64_t stride = s.strides[d];
    if (s.extents[d] == 1) continue;
    wl::require(stride * sizeof(T) % 16 == 0, name, " has a ", along, " stride of ", stride,
                " elements, but it must be a multiple of 16 bytes");
    wl::require(stride >= p.head_size || (::std::is_const_v<T> && stride == 0), name, " has a ",
                along, " stride of ", stride, " elements, less than a row of ", p.head_size);
  }
  return s;
}

/// A checked tensor. Its unused strides are zero, so that a packed one can take any batch number.
template <class T>
struct array : tensor<T> {
  wl::shape<4> shape;

  array(const char* name, tensor<T> t, problem p, int batches, int heads, int rows) : tensor<T>(t) {
    p.batches = p.batches == 0 ? 0 : batches;
    shape = detail::shape_of(name, t, p, heads, rows);
    if (batches == 1) this->batch_stride = 0;
    if (rows == 1) this->row_stride = 0;
  }

  template <class Tile, class... Options>
  wl::source<Tile, Options...> source() const {
    return wl::make_source<Tile, Options...>(this->data, shape);
  }
};

template <class T>
array<T> like_queries(const char* name, tensor<T> t, const problem& p) {
  return {name, t, p, p.query_starts != nullptr ? 1 : p.batches, p.heads, p.queries};
}

template <class T>
array<T> like_keys(const char* name, tensor<T> t, const problem& p) {
  if (p.pages.table != nullptr) return {name, t, p, p.pages.count, p.kv_heads, p.pages.rows};
  return {name, t, p, p.key_starts != nullptr ? 1 : p.batches, p.kv_heads, p.keys};
}

/// The checked arguments of a forward pass.
template <class T>
struct call {
  array<const T> q, k, v;
  array<T> out;
  float* log_sum_exp;
  const problem& p;
  cudaStream_t stream;

  call(tensor<const T> queries, tensor<const T> keys, tensor<const T> values, tensor<T> results,
       float* logarithms, const problem& given, cudaStream_t queue)
      : q(detail::like_queries("q", queries, given)),
        k(detail::like_keys("k", keys, given)),
        v(detail::like_keys("v", values, given)),
        out(detail::like_queries("out", results, given)),
        log_sum_exp(logarithms),
        p(given),
        stream(queue) {}
};

inline bool has_no_queries(const problem& p) {
  return p.batches == 0 || p.heads == 0 || p.queries == 0;
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END

namespace std {
template <>
struct tuple_size<::warpline::kernels::attention::problem> : integral_constant<size_t, 8> {};
template <size_t Field>
struct tuple_element<Field, ::warpline::kernels::attention::problem> {
  using type = conditional_t<Field == 6, bool, conditional_t<Field == 7, float, int>>;
};
}  // namespace std
