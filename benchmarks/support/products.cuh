// What the GEMM's cases share: the check of a result, and the peers.
#pragma once

#include <warpline/kernels/gemm/functors.cuh>

#include "support/cublas.cuh"

namespace bench {

/// The sum for one element of C, by the plainest loop, with `b` in place of the problem's.
template <class T, order AOrder, order BOrder>
__device__ float sum_at(const wl::kernels::gemm::problem<T, T, AOrder, BOrder>& p, const T* b,
                        int64_t row, int64_t column) {
  constexpr auto along_k = order::k_major;
  float sum = 0;
  if constexpr (AOrder == along_k && BOrder == along_k) {
    for (int k = 0; k < p.k; k += 8) {
      const auto x = *reinterpret_cast<const wl::vec<T>*>(p.a + (row * p.a_pitch) + k);
      const auto y = *reinterpret_cast<const wl::vec<T>*>(b + (column * p.b_pitch) + k);
      for (int j = 0; j < 8; ++j) sum += wl::convert<float>(x[j]) * wl::convert<float>(y[j]);
    }
  } else {
    for (int64_t k = 0; k < p.k; ++k) {
      sum += wl::convert<float>(
                 p.a[AOrder == along_k ? (row * p.a_pitch) + k : (k * p.a_pitch) + row]) *
             wl::convert<float>(
                 b[BOrder == along_k ? (column * p.b_pitch) + k : (k * p.b_pitch) + column]);
    }
  }
  return sum;
}

/// What an element of C should be without an epilogue.
struct plain_product {
  template <class Problem>
  __device__ float operator()(const Problem& p, int64_t row, int64_t column) const {
    return sum_at(p, p.b, row, column);
  }
};

template <class Problem, class Reference>
__global__ void count_wrong(Problem p, Reference reference, int step, float slack, int* wrong) {
  wl::for_each(cg::this_grid(), int64_t{p.m} * p.n / step, [&](int64_t i) {
    const int64_t row = step * i / p.n;
    const int64_t column = step * i % p.n;
    const float want = reference(p, row, column);
    const float tolerance = (fabsf(want) / 128) + (slack * sqrtf(static_cast<float>(p.k)));
    if (!(fabsf(wl::convert<float>(p.c[(row * p.c_pitch) + column]) - want) <= tolerance))
      *wrong = 1;
  });
}

/// Some elements of C against `reference`, to bfloat16's precision. A peer that splits k may round
/// its partial sums too, so it may be off by `slack` times a typical sum besides.
template <class Problem, class Reference = plain_product>
bool is_right(const Problem& p, float slack, Reference reference = {}) {
  const wl::buffer<int> wrong(1);
  const int step = int64_t{p.m} * p.n > 65536 ? 61 : 1;
  wl::launch(wl::config().block(256).fill_device(), count_wrong<Problem, Reference>, p, reference,
             step, slack, wrong.data());
  return wrong.to_host()[0] == 0;
}

/// cuBLAS's own choice, and the fastest of cuBLASLt's suggestions under the case's own conditions.
/// `as_contender(name, product)` says how a product is run. Ampere code on a newer GPU meets only
/// kernels that use its own instruction. Only cuBLASLt has `fused` epilogues.
template <class T, class Out, class AsContender>
void add_peers(std::vector<contender>& all, cublas_gemm<T, Out>& peer, l2 cache,
               AsContender as_contender, bool fused = false) {
  const bool held = compiled_arch() < 90 && wl::facts().arch >= 90;
  if (!held && !fused) all.push_back(as_contender("cublas", peer.by_default()));
  std::vector<contender> offered;
  for (const auto& suggestion : held ? peer.for_ampere() : peer.suggested())
    offered.push_back(as_contender(held ? "cublaslt_mma_sync" : "cublaslt_tuned", suggestion));
  all.push_back(fastest(offered, cache));
}

/// The same for plain calls with `b`, and a warm L2.
template <class T, class Out>
void add_peers(std::vector<contender>& all, cublas_gemm<T, Out>& peer, const T* b,
               bool fused = false) {
  const auto plainly = [&](const char* name, const auto& call) {
    return contender{name, [call, b](cudaStream_t s) { call(b, s); }};
  };
  add_peers(all, peer, l2::warm, plainly, fused);
}

}  // namespace bench
