// cuBLAS as a peer: its default choice of kernel, and the best that cuBLASLt offers.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include <array>

#include <warpline/kernels/gemm/problem.cuh>

#include "support/bench.cuh"

namespace bench {

template <class T>
constexpr cudaDataType_t cuda_type() {
  if (std::is_same_v<T, __nv_bfloat16>) return CUDA_R_16BF;
  if (std::is_same_v<T, __nv_fp8_e4m3>) return CUDA_R_8F_E4M3;
  if (std::is_same_v<T, int8_t>) return CUDA_R_8I;
  if (std::is_same_v<T, int>) return CUDA_R_32I;
  return std::is_same_v<T, double> ? CUDA_R_64F : CUDA_R_32F;
}

using wl::kernels::gemm::order;

/// Row-major A * B^T is column-major B^T * A, which is the layout that cuBLAS is fastest at.
template <class T, class Out = T>
class cublas_gemm {
  static constexpr cudaDataType_t in = cuda_type<T>();
  static constexpr cudaDataType_t out = cuda_type<Out>();
  static constexpr cudaDataType_t sum = cuda_type<typename wl::mma_traits<T>::sum>();
  static constexpr cublasComputeType_t compute =
      sum == CUDA_R_32F ? (in == sum ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F)
                        : (in == sum ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32I);

 public:
  template <order AOrder, order BOrder>
  explicit cublas_gemm(const wl::kernels::gemm::problem<T, Out, AOrder, BOrder>& p)
      : p_{p.m, p.n, p.k, p.a, p.a_pitch, p.b, p.b_pitch, p.c, p.c_pitch, p.alpha, p.beta},
        on_a_(AOrder == order::k_major ? CUBLAS_OP_N : CUBLAS_OP_T),
        on_b_(BOrder == order::k_major ? CUBLAS_OP_T : CUBLAS_OP_N),
        workspace_(32 * mib) {
    check(cublasCreate(&handle_));
    check(cublasLtMatmulDescInit(&product_, compute, sum));
    set(CUBLASLT_MATMUL_DESC_TRANSA, on_b_);
    set(CUBLASLT_MATMUL_DESC_TRANSB, on_a_);
    const auto describe = [&](cublasLtMatrixLayout_t layout, order stored, int rows,
                              int64_t pitch) {
      const bool along_k = stored == order::k_major;
      check(
          cublasLtMatrixLayoutInit(layout, in, along_k ? p.k : rows, along_k ? rows : p.k, pitch));
    };
    describe(&b_, BOrder, p.n, p.b_pitch);
    describe(&a_, AOrder, p.m, p.a_pitch);
    check(cublasLtMatrixLayoutInit(&c_, out, p.n, p.m, p.c_pitch));
  }
  ~cublas_gemm() { cublasDestroy(handle_); }
  cublas_gemm(const cublas_gemm&) = delete;
  cublas_gemm& operator=(const cublas_gemm&) = delete;

  /// Queues the product with another B of the same size, pitch and alignment.
  using product = std::function<void(const T* b, cudaStream_t)>;

  product by_default() {
    return [this](const T* b, cudaStream_t stream) {
      check(cublasSetStream(handle_, stream));
      check(cublasSetWorkspace(handle_, workspace_.data(), workspace_.bytes()));
      check(cublasGemmEx(handle_, on_b_, on_a_, p_.n, p_.m, p_.k, &p_.alpha, b, in,
                         static_cast<int>(p_.b_pitch), p_.a, in, static_cast<int>(p_.a_pitch),
                         &p_.beta, p_.c, out, static_cast<int>(p_.c_pitch), compute,
                         CUBLAS_GEMM_DEFAULT));
    };
  }

  /// Has cuBLASLt's kernels add `bias` and apply their GELU.
  void fuse_bias_and_gelu(const __nv_bfloat16* bias) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_GELU_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<const void*>(bias));
  }

  /// Has them multiply by one scale for each operand, or by those of `block_scales`.
  void scale(const float* of_a, const float* of_b, bool by_blocks) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, static_cast<const void*>(of_b));
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, static_cast<const void*>(of_a));
    if (!by_blocks) return;
#if CUBLAS_VERSION >= 120900
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
#else
    bench::skip_unless(false, "the peer's block scales need cuBLAS 12.9");
#endif
  }

  /// Has them leave fp8 sums in the tensor cores.
  void sum_fast() { set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t{1}); }

  /// The first eight kernels that cuBLASLt suggests.
  std::vector<product> suggested() {
    cublasLtMatmulPreferenceOpaque_t preference{};
    const size_t room = workspace_.bytes();
    check(cublasLtMatmulPreferenceInit(&preference));
    check(cublasLtMatmulPreferenceSetAttribute(
        &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &room, sizeof(room)));
    std::array<cublasLtMatmulHeuristicResult_t, 8> offers{};
    int count = 0;
    check(cublasLtMatmulAlgoGetHeuristic(lt(), &product_, &b_, &a_, &c_, &c_, &preference,
                                         offers.size(), offers.data(), &count));
    wl::require(count > 0, "cuBLASLt offers no kernel");
    std::vector<product> offered;
    offered.reserve(count);
    for (int i = 0; i < count; ++i) offered.push_back(by(offers[i].algo));
    return offered;
  }

  /// cuBLASLt's Ampere kernels, in their usual tiles and stages. On a newer GPU it suggests none of
  /// them, and no preference tells `mma.sync` from wgmma, so they are asked for by number.
  std::vector<product> for_ampere() {
    constexpr int cutlass_80 = 21;
    cublasLtMatmulAlgo_t algorithm{};
    check(cublasLtMatmulAlgoInit(lt(), CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF,
                                 CUDA_R_16BF, CUDA_R_16BF, cutlass_80, &algorithm));
    const auto choose = [&](cublasLtMatmulAlgoConfigAttributes_t what, uint32_t value) {
      check(cublasLtMatmulAlgoConfigSetAttribute(&algorithm, what, &value, sizeof(value)));
    };
    std::vector<product> offered;
    for (const auto tile :
         {CUBLASLT_MATMUL_TILE_256x128, CUBLASLT_MATMUL_TILE_128x256, CUBLASLT_MATMUL_TILE_128x128,
          CUBLASLT_MATMUL_TILE_128x64, CUBLASLT_MATMUL_TILE_64x128, CUBLASLT_MATMUL_TILE_64x64}) {
      for (const auto stages : {CUBLASLT_MATMUL_STAGES_64x3, CUBLASLT_MATMUL_STAGES_64x4,
                                CUBLASLT_MATMUL_STAGES_32x3, CUBLASLT_MATMUL_STAGES_32x5}) {
        choose(CUBLASLT_ALGO_CONFIG_TILE_ID, tile);
        choose(CUBLASLT_ALGO_CONFIG_STAGES_ID, stages);
        cublasLtMatmulHeuristicResult_t needs{};
        if (cublasLtMatmulAlgoCheck(lt(), &product_, &b_, &a_, &c_, &c_, &algorithm, &needs) ==
            CUBLAS_STATUS_SUCCESS)
          offered.push_back(by(algorithm));
      }
    }
    bench::skip_unless(!offered.empty(), "cuBLASLt has no Ampere kernel for this shape");
    return offered;
  }

 private:
  template <class Value>
  void set(cublasLtMatmulDescAttributes_t what, Value value) {
    check(cublasLtMatmulDescSetAttribute(&product_, what, static_cast<const void*>(&value),
                                         sizeof(value)));
  }

  product by(const cublasLtMatmulAlgo_t& algorithm) {
    return [this, algorithm](const T* b, cudaStream_t stream) {
      check(cublasLtMatmul(lt(), &product_, &p_.alpha, b, &b_, p_.a, &a_, &p_.beta, p_.c, &c_, p_.c,
                           &c_, &algorithm, workspace_.data(), workspace_.bytes(), stream));
    };
  }

  static void check(cublasStatus_t status) {
    wl::require(status == CUBLAS_STATUS_SUCCESS, "cuBLAS: ", cublasGetStatusString(status));
  }
  cublasLtHandle_t lt() const { return reinterpret_cast<cublasLtHandle_t>(handle_); }

  wl::kernels::gemm::problem<T, Out> p_;
  cublasOperation_t on_a_;
  cublasOperation_t on_b_;
  wl::buffer<char> workspace_;
  cublasHandle_t handle_ = nullptr;
  cublasLtMatmulDescOpaque_t product_{};
  cublasLtMatrixLayoutOpaque_t a_{};
  cublasLtMatrixLayoutOpaque_t b_{};
  cublasLtMatrixLayoutOpaque_t c_{};
};

}  // namespace bench
