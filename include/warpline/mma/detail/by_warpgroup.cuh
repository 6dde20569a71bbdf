// One matrix product as wgmma instructions. `b` is the right operand transposed.
#pragma once

#include <warpline/mma/detail/operands.cuh>

WARPLINE_BEGIN
namespace detail {

/// Whether wgmma sums into this fragment. It has no doubles.
template <class Fragment>
inline constexpr bool by_wgmma = has_wgmma && ptx::splices_text && Fragment::warps == 4 &&
                                 sizeof(typename Fragment::value_type) == 4;

template <class Fragment>
WARPLINE_DEVICE void pin_registers(Fragment& f) {
  auto& values = fragment_access::values(f);
  // nvcc does not always unroll a range-based loop, and the values would then live in memory.
#pragma unroll
  for (size_t i = 0; i < sizeof(values) / 4; ++i) ptx::pin(values[i]);
}

/// Goes between a wgmma and the code that reads its sums, and between that code and the next wgmma.
template <class Fragment>
WARPLINE_DEVICE void renew_registers(Fragment& f) {
#pragma unroll
  for (int i = 0; i < Fragment::size; ++i) ptx::renew(fragment_access::values(f)[i]);
}

/// The instructions for the step from `K`, and for the `Width` columns from `Column` of the sum.
template <int K, int Column, int Width, class Sum, class A, class B>
WARPLINE_DEVICE void issue_step(Sum& sum, const A& a, B b, bool add, call_site site) {
  const auto& values = detail::stored(a);
  constexpr bool from_registers = in_registers<::cuda::std::decay_t<decltype(values)>>;
  constexpr int k = is_sparse<A> ? K / 2 : K;
  using form = ptx::wgmma_form<typename A::value_type, typename B::value_type, from_registers,
                               lies_across<A>, lies_across<B>, is_sparse<A> ? K / 32 % 2 : -1>;
  const uint64_t right = view_access::descriptor(b, Column, K, site);
#pragma unroll
  for (int slab = 0; slab < Sum::own_rows / 2; ++slab) {
    auto* const d = fragment_access::values(sum) + (((slab * Sum::columns) + Column) / 2);
    unsigned pattern = 0;
    if constexpr (is_sparse<A>) pattern = sparse_access::word(a, slab, K);
    if constexpr (from_registers) {
      ptx::wgmma<Width>::template issue<form>(d, detail::registers_at(values, slab, k), right,
                                              pattern, add);
    } else {
      ptx::wgmma<Width>::template issue<form>(
          d, view_access::descriptor(values, 64 * slab, k, site), right, pattern, add);
    }
  }
}

template <int Depth, class Sum, class A, class B, int... Steps>
WARPLINE_DEVICE void issue_steps(Sum& sum, const A& a, B b, bool add, call_site site,
                                 ::cuda::std::integer_sequence<int, Steps...>) {
  // Above 32 columns, wgmma has only the multiples of 16 for integers.
  constexpr int rest = is_int8<typename A::value_type> && Sum::columns > 32 ? Sum::columns % 16 : 0;
  constexpr int most = Sum::columns - rest;
  (detail::issue_step<Depth * Steps, 0, most>(sum, a, b, add || Steps > 0, site), ...);
  if constexpr (rest > 0)
    (detail::issue_step<Depth * Steps, most, rest>(sum, a, b, add || Steps > 0, site), ...);
}

/// Works out the descriptors of a product's first instruction now, so that it can start at once.
template <class A, class B>
WARPLINE_DEVICE void prepare_descriptors(const A& a, B b, call_site site) {
  const auto& values = detail::stored(a);
  if constexpr (!in_registers<::cuda::std::decay_t<decltype(values)>>)
    ptx::need_now(view_access::descriptor(values, 0, 0, site));
  ptx::need_now(view_access::descriptor(b, 0, 0, site));
}

/// Issues the product as one batch, and leaves it in flight.
template <class Sum, class A, class B>
WARPLINE_DEVICE void product_by_warpgroup(Sum& sum, A a, B b, bool add, call_site site) {
  constexpr int depth = (is_sparse<A> ? 2 : 1) * mma_traits<typename A::value_type>::depth;
  if constexpr (is_sparse<A> && !lies_across<B>) {
    detail::expect(view_access::offset(b, 0, 0, 0) % 64 == 0, site,
                   "the right operand of a sparse product must start at a multiple of 64 bytes");
  }
  detail::each_in_registers(a, [](auto& registers) { detail::pin_registers(registers); });
  if (add) detail::pin_registers(sum);
  ptx::wgmma_fence();  // It must not overtake ordinary writes to its registers.
  detail::issue_steps<depth>(sum, a, b, add, site,
                             ::cuda::std::make_integer_sequence<int, A::columns / depth>{});
  ptx::wgmma_commit();
}

}  // namespace detail
WARPLINE_END
