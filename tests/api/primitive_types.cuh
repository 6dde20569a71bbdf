// The primitives' types: the names, order and defaults of their fields and template parameters. Add
// to it; a change that needs an edit here breaks users' code.
#pragma once

#include <warpline/warpline.cuh>

#include "pins.cuh"

namespace pins {

namespace wl = warpline;

using four_weights = cuda::std::array<float, 4>;
using scan_of_floats = wl::scan_result<float, int>;
static_assert(starts_with<wl::attention_state<4>>(FIELD(max, float), FIELD(sum, float),
                                                  FIELD(weighted, four_weights)));
static_assert(starts_with<scan_of_floats>(FIELD(value, float), FIELD(total, int)));
static_assert(starts_with<wl::row_share>(FIELD(first, int), FIELD(stride, int), FIELD(length, int),
                                         FIELD(run, int), FIELD(whole, bool)));
static_assert(starts_with<wl::whole_vectors>(FIELD(length, int)));
static_assert(starts_with<wl::row_range<2>>(FIELD(first, int), FIELD(valid, int)));
static_assert(starts_with<wl::slicing>(FIELD(blocks, int), FIELD(apart, int), FIELD(rows, int)));
static_assert(starts_with<wl::step_range>(FIELD(first, int), FIELD(count, int)));
static_assert(starts_with<wl::matrix_tile>(FIELD(matrix, int), FIELD(row, int), FIELD(column, int),
                                           FIELD(row_end, int)));
static_assert(starts_with<wl::pattern_place>(FIELD(row, int64_t), FIELD(column, int64_t),
                                             FIELD(bit, int)));
static_assert(starts_with<wl::scratch_layout::array<int>>(FIELD(offset, size_t)));

static_assert(wl::row_share{}.run == 0 && !wl::row_share{}.whole);
static_assert(wl::slicing{}.blocks == 1 && wl::slicing{}.apart == 1 && wl::slicing{}.rows == 0);
static_assert(wl::rows<4>(8).first == 8 && wl::rows<4>(8).valid == 4);

using sums = wl::warp_fragment<16, 32>;
static_assert(same<sums, wl::fragment<1, 16, 32, float>>);
static_assert(same<wl::warp_fragment<16, 32, int>, wl::fragment<1, 16, 32, int>>);
static_assert(same<wl::scan_result<int>, wl::scan_result<int, int>>);
static_assert(same<wl::per_column<32>, wl::per_column<32, float>>);
static_assert(same<wl::column_scratch<sums>, wl::column_scratch<sums, 1>>);
static_assert(same<wl::split_k<16, 32>, wl::split_k<16, 32, float>>);
static_assert(std::is_default_constructible_v<wl::split_k<16, 32>>);
static_assert(
    same<wl::carried_accumulator<sums, int8_t>, wl::carried_accumulator<sums, int8_t, int8_t>>);
static_assert(same<wl::promoting_accumulator<sums>,
                   wl::promoting_accumulator<sums, wl::no_stage, 128, float>>);
static_assert(same<wl::batched_tiles<16, 32>, wl::batched_tiles<16, 32, 1>>);
static_assert(same<wl::mma_traits<double>, wl::mma_traits<double, double>>);
static_assert(same<wl::pattern_tile<32, 64>, wl::tile<unsigned, 2, 32>>);
static_assert(same<wl::packed_fragment<__half, sums>::value_type, __half>);
static_assert(same<wl::sparse_operand<wl::packed_fragment<__half, sums>, 1>::value_type, __half>);

}  // namespace pins
