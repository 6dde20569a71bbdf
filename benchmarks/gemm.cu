// The GEMM ladder beside cuBLAS.
#include <gemm/gemm.cuh>
#include <gemm/ping_pong.cuh>
#include <gemm/specialized.cuh>

#include "support/cublas.cuh"

namespace {

using bfloat = __nv_bfloat16;
using problem = gemm::problem<bfloat>;

/// Every 61st element against a sum of its own, to bfloat16's precision.
__global__ void count_wrong(problem p, int* wrong) {
  wl::for_each(cg::this_grid(), int64_t{p.m} * p.n / 61, [&](int64_t i) {
    const int64_t row = 61 * i / p.n;
    const int64_t column = 61 * i % p.n;
    float sum = 0;
    for (int k = 0; k < p.k; k += 8) {
      const auto a = *reinterpret_cast<const wl::vec<bfloat>*>(p.a + (row * p.a_pitch) + k);
      const auto b = *reinterpret_cast<const wl::vec<bfloat>*>(p.b + (column * p.b_pitch) + k);
      for (int j = 0; j < 8; ++j) sum += wl::convert<float>(a[j]) * wl::convert<float>(b[j]);
    }
    // A peer that splits k may round its partial sums too.
    const float tolerance = (fabsf(sum) + sqrtf(static_cast<float>(p.k))) / 128;
    if (!(fabsf(wl::convert<float>(p.c[(row * p.c_pitch) + column]) - sum) <= tolerance))
      *wrong = 1;
  });
}

enum class rows : unsigned char { launcher, ladder, multistage };

void multiply(int m, int n, int k, rows wanted) {
  bench::skip_unless(bench::compiled_arch() >= 80, "tensor-core products need sm_80");
  const auto a = bench::normal_bfloats(static_cast<size_t>(m) * k, 1);
  const auto b = bench::normal_bfloats(static_cast<size_t>(n) * k, 2);
  const wl::buffer<bfloat> c(static_cast<size_t>(m) * n);
  const wl::buffer<int> wrong(std::vector{0});
  const problem p{m, n, k, a.data(), k, b.data(), k, c.data(), n};
  const auto ours = [&](const char* name, void (*step)(const problem&, cudaStream_t)) {
    return bench::contender{name, [=](cudaStream_t stream) { step(p, stream); }};
  };

  bench::cublas_gemm peer(p);
  std::vector contenders{
      ours("warpline", wanted == rows::multistage ? gemm::multistage::multiply<bfloat>
                                                  : gemm::multiply<bfloat>),
      peer.by_default(), peer.tuned()};
  if (wanted == rows::ladder && wl::has_wgmma()) {
    contenders.push_back(ours("warpline_specialized", gemm::specialized::multiply<bfloat>));
    contenders.push_back(ours("warpline_persistent", [](const problem& q, cudaStream_t s) {
      gemm::persistent::multiply(q, s);
    }));
    contenders.push_back(ours("warpline_ping_pong", gemm::ping_pong::multiply<bfloat>));
  }
  const auto verify = [&] {
    wl::launch(wl::config().block(256).fill_device(), count_wrong, p, wrong.data());
    return wrong.to_host()[0] == 0;
  };
  bench::measure({contenders, bench::zeroing(c), verify, bench::l2::warm, 1, bench::bound::tensor,
                  2.0 * m * n * k});
}

void add(const char* family, int m, int n, int k, rows wanted) {
  bench::add(std::string(family) + '/' + std::to_string(m) + 'x' + std::to_string(n) + 'x' +
                 std::to_string(k),
             [=] { multiply(m, n, k, wanted); });
}

const bench::family family([] {
  add("gemm_multistage_bf16", 4096, 4096, 4096, rows::multistage);
  add("gemm_bf16", 1024, 1024, 1024, rows::launcher);
  add("gemm_bf16", 2048, 2048, 2048, rows::launcher);
  add("gemm_bf16", 4096, 4096, 4096, rows::ladder);
  add("gemm_bf16", 4104, 4104, 4104, rows::launcher);
  add("gemm_bf16", 128, 8192, 8192, rows::launcher);
  add("gemm_bf16", 8192, 8192, 256, rows::ladder);
  add("gemm_bf16", 4096, 14336, 4096, rows::launcher);
  add("gemm_bf16", 8192, 8192, 8192, rows::ladder);
});

}  // namespace
