// The kernels' types: the names, order and defaults of their fields and template parameters. Add to
// it; a change that needs an edit here breaks users' code.
#pragma once

#include <warpline/kernels/attention.cuh>
#include <warpline/kernels/gemm.cuh>
#include <warpline/kernels/quantize.cuh>
#include <warpline/kernels/row_norms.cuh>
#include <warpline/kernels/sparsity.cuh>
#include <warpline/kernels/stencil.cuh>

#include "pins.cuh"

namespace pins {

namespace wl = warpline;
namespace attention = wl::kernels::attention;
namespace gemm = wl::kernels::gemm;
namespace quantize = wl::kernels::quantize;
namespace row_norms = wl::kernels::row_norms;
namespace sparsity = wl::kernels::sparsity;
namespace stencil = wl::kernels::stencil;

// Attention

static_assert(starts_with<attention::tensor<__half>>(FIELD(data, __half*),
                                                     FIELD(batch_stride, int64_t),
                                                     FIELD(head_stride, int64_t),
                                                     FIELD(row_stride, int64_t)));
static_assert(starts_with<attention::page_table>(FIELD(table, const int*), FIELD(stride, int64_t),
                                                 FIELD(rows, int), FIELD(count, int)));
static_assert(starts_with<attention::problem>(
    FIELD(batches, int), FIELD(heads, int), FIELD(kv_heads, int), FIELD(queries, int),
    FIELD(keys, int), FIELD(head_size, int), FIELD(causal, bool), FIELD(scale, float),
    FIELD(align_to_last_key, bool), FIELD(window_before, int), FIELD(window_after, int),
    FIELD(query_starts, const int*), FIELD(key_starts, const int*), FIELD(key_lengths, const int*),
    FIELD(pages, attention::page_table)));
static_assert(starts_with<attention::gradients<__half>>(FIELD(out, attention::tensor<const __half>),
                                                        FIELD(q, attention::tensor<__half>),
                                                        FIELD(k, attention::tensor<__half>),
                                                        FIELD(v, attention::tensor<__half>),
                                                        FIELD(log_sum_exp, const float*)));
static_assert(starts_with<attention::place>(FIELD(batch, int), FIELD(head, int), FIELD(query, int),
                                            FIELD(key, int), FIELD(position, int)));
static_assert(starts_with<attention::soft_cap>(FIELD(cap, float)));
static_assert(starts_with<attention::alibi>(FIELD(slopes, const float*)));
static_assert(starts_with<attention::scratch>(FIELD(data, void*), FIELD(bytes, size_t)));

constexpr attention::problem plain{};
static_assert(!plain.align_to_last_key && plain.window_before == -1 && plain.window_after == -1);

using small_heads = attention::plan<__half, 64>;
static_assert(same<small_heads, attention::plan<__half, 64, true, true>>);
static_assert(same<attention::plan<__half, 128>, attention::plan<__half, 128, false, true>>);
static_assert(small_heads::head_size == 64 && attention::plan<__half, 64, true, false>::ping_pong &&
              !attention::plan<__half, 64, true, false>::overlap);

// GEMM

using mixed = gemm::mixed_problem<int8_t, uint8_t, float>;
constexpr gemm::order k_major = gemm::order::k_major;
static_assert(same<mixed, gemm::problem<int8_t, float, k_major, k_major, uint8_t>>);
static_assert(same<gemm::problem<__half>, gemm::problem<__half, __half, k_major, k_major, __half>>);
static_assert(same<gemm::mixed_problem<int8_t, int8_t>, gemm::problem<int8_t, int>>);
static_assert(same<gemm::problem<__nv_fp8_e4m3>, gemm::problem<__nv_fp8_e4m3, __nv_bfloat16>>);
static_assert(same<gemm::problem<wl::tf32>, gemm::problem<wl::tf32, float>>);
static_assert(same<decltype(gemm::problem<int8_t>::alpha), int> &&
              same<decltype(gemm::problem<double>::beta), double>);
static_assert(same<gemm::gated<__half>, gemm::gated<__half, gemm::silu>>);
static_assert(same<gemm::tile<gemm::kind::multistage, 16, 64>,
                   gemm::tile<gemm::kind::multistage, 16, 64, 1>>);

static_assert(starts_with<mixed>(FIELD(m, int), FIELD(n, int), FIELD(k, int),
                                 FIELD(a, const int8_t*), FIELD(a_pitch, int64_t),
                                 FIELD(b, const uint8_t*), FIELD(b_pitch, int64_t),
                                 FIELD(c, float*), FIELD(c_pitch, int64_t), FIELD(alpha, float),
                                 FIELD(beta, float)));
static_assert(starts_with<gemm::batches>(FIELD(count, int), FIELD(a_stride, int64_t),
                                         FIELD(b_stride, int64_t), FIELD(c_stride, int64_t)));
static_assert(starts_with<gemm::groups>(FIELD(count, int), FIELD(ends, const int*),
                                        FIELD(b_stride, int64_t)));
static_assert(starts_with<gemm::gated<__half>>(FIELD(up, const __half*),
                                               FIELD(activation, gemm::silu)));
static_assert(starts_with<gemm::scratch>(FIELD(data, void*), FIELD(bytes, size_t)));
static_assert(starts_with<gemm::scale>(FIELD(values, const float*), FIELD(step, int),
                                       FIELD(stride, int64_t)));
static_assert(starts_with<gemm::scales>(FIELD(a, gemm::scale), FIELD(b, gemm::scale),
                                        FIELD(up, gemm::scale)));
static_assert(starts_with<gemm::block_scales>(FIELD(a, const float*), FIELD(a_pitch, int64_t),
                                              FIELD(b, const float*), FIELD(up, const float*)));
static_assert(starts_with<gemm::sparse>(FIELD(pattern, const unsigned*),
                                        FIELD(up, const unsigned*)));
static_assert(starts_with<gemm::place>(FIELD(row, int), FIELD(column, int), FIELD(matrix, int)));
static_assert(starts_with<gemm::bias<float>>(FIELD(values, const float*), FIELD(stride, int64_t)));
static_assert(starts_with<gemm::residual<float>>(FIELD(values, const float*), FIELD(pitch, int64_t),
                                                 FIELD(stride, int64_t)));
static_assert(starts_with<gemm::method>(FIELD(kernel, gemm::kind), FIELD(rows, int),
                                        FIELD(columns, int), FIELD(parts, int),
                                        FIELD(in_scratch, bool), FIELD(down, int),
                                        FIELD(across, int), FIELD(multicast, bool)));

constexpr gemm::method alone{};
static_assert(alone.parts == 1 && !alone.in_scratch && alone.down == 1 && alone.across == 1 &&
              !alone.multicast);
static_assert(mixed{}.alpha == 1 && mixed{}.beta == 0);
static_assert(gemm::bias<float>{}.stride == 0 && gemm::residual<float>{}.stride == 0);

// The others

using rounded = quantize::problem<float, int8_t>;
static_assert(starts_with<rounded>(FIELD(rows, int), FIELD(columns, int), FIELD(in, const float*),
                                   FIELD(in_pitch, int64_t), FIELD(out, int8_t*),
                                   FIELD(out_pitch, int64_t)));
static_assert(starts_with<sparsity::problem<int8_t>>(
    FIELD(rows, int64_t), FIELD(columns, int64_t), FIELD(dense, const int8_t*),
    FIELD(dense_pitch, int64_t), FIELD(values, int8_t*), FIELD(values_pitch, int64_t),
    FIELD(pattern, unsigned*)));
static_assert(sparsity::no_fault == -1);
static_assert(starts_with<row_norms::matrices<float>>(
    FIELD(in, const float*), FIELD(in_pitch, int64_t), FIELD(out, float*),
    FIELD(out_pitch, int64_t), FIELD(rows, int64_t), FIELD(columns, int64_t)));
static_assert(starts_with<row_norms::residual<float>>(FIELD(values, const float*),
                                                      FIELD(pitch, int64_t), FIELD(sum, float*),
                                                      FIELD(sum_pitch, int64_t)));
static_assert(starts_with<row_norms::gradients<float>>(
    FIELD(saved, const float*), FIELD(saved_pitch, int64_t), FIELD(d_out, const float*),
    FIELD(d_out_pitch, int64_t), FIELD(d_in, float*), FIELD(d_in_pitch, int64_t),
    FIELD(rows, int64_t), FIELD(columns, int64_t), FIELD(d_sum, const float*),
    FIELD(d_sum_pitch, int64_t)));
static_assert(starts_with<stencil::weights>(FIELD(centre, float), FIELD(north, float),
                                            FIELD(south, float), FIELD(west, float),
                                            FIELD(east, float)));

}  // namespace pins
