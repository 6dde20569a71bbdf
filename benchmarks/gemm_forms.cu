// The GEMM's other layouts and its fused forms, beside cuBLAS.
#include <warpline/kernels/gemm.cuh>

#include "support/products.cuh"

namespace {

namespace library = wl::kernels::gemm;
using bfloat = __nv_bfloat16;
using library::kind;
using library::order;

// Products of these sizes take one of the largest tiles, and the others would take minutes to
// compile.
using large = library::among<library::tile<kind::persistent, 128, 256>,
                             library::tile<kind::persistent, 128, 224>,
                             library::tile<kind::multistage, 128, 128>>;

template <order AOrder = order::k_major, order BOrder = order::k_major>
struct inputs {
  /// B has room for `weights` matrices, one after another.
  inputs(int m, int n, int k, int weights = 1)
      : a(bench::normal_bfloats(static_cast<size_t>(m) * k, 1)),
        b(bench::normal_bfloats(static_cast<size_t>(weights) * n * k, 2)),
        c(static_cast<size_t>(m) * n),
        p{m,
          n,
          k,
          a.data(),
          AOrder == order::k_major ? k : m,
          b.data(),
          BOrder == order::k_major ? k : n,
          c.data(),
          n} {
    bench::skip_unless(bench::compiled_arch() >= 80, "tensor-core products need sm_80");
  }

  template <class Reference = bench::plain_product>
  void measure(const std::vector<bench::contender>& contenders, float slack,
               Reference reference = {}) const {
    bench::measure({contenders, bench::zeroing(c),
                    [&] { return bench::is_right(p, slack, reference); }, bench::l2::warm, 1,
                    bench::bound::tensor, 2.0 * p.m * static_cast<double>(b.size())});
  }

  wl::buffer<bfloat> a, b, c;
  library::problem<bfloat, bfloat, AOrder, BOrder> p;
};

template <order AOrder, order BOrder>
void layout() {
  const inputs<AOrder, BOrder> in(4096, 4096, 4096);
  bench::cublas_gemm peer(in.p);
  std::vector<bench::contender> contenders{
      {"warpline", [&](cudaStream_t s) { library::multiply(in.p, s, large{}); }}};
  bench::add_peers(contenders, peer, in.p.b);
  in.measure(contenders, 1.0F / 128);
}

struct biased_gelu {
  const bfloat* bias;
  __device__ float operator()(const library::problem<bfloat>& p, int64_t row,
                              int64_t column) const {
    const float x = bench::sum_at(p, p.b, row, column) + wl::convert<float>(bias[column]);
    return x * (1 + tanhf(0.797884561F * (x + (0.044715F * x * x * x)))) / 2;
  }
};

void bias_and_gelu(int m, int n, int k) {
  const inputs<> in(m, n, k);
  const auto bias = bench::normal_bfloats(n, 3);
  bench::cublas_gemm peer(in.p);
  peer.fuse_bias_and_gelu(bias.data());
  std::vector<bench::contender> contenders{
      {"warpline", [&](cudaStream_t s) {
         library::multiply(in.p, s, large{}, library::bias{bias.data()}, library::gelu_tanh{});
       }}};
  bench::add_peers(contenders, peer, in.p.b, true);
  in.measure(contenders, 1.0F / 128, biased_gelu{bias.data()});
}

struct gated_product {
  __device__ float operator()(const library::problem<bfloat>& p, int64_t row,
                              int64_t column) const {
    const float x = bench::sum_at(p, p.b, row, column);
    return x / (1 + expf(-x)) * bench::sum_at(p, p.b, row, p.n + column);
  }
};

/// Each row of `both` is a row of the first product and then of the second.
__global__ void apply_gate(const wl::vec<bfloat>* both, wl::vec<bfloat>* out, int vectors) {
  const unsigned column = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (column >= static_cast<unsigned>(vectors)) return;
  const wl::vec<bfloat>* const row = both + (int64_t{2} * blockIdx.y * vectors);
  wl::vec<bfloat> x = row[column];
  const wl::vec<bfloat> up = row[vectors + column];
  for (int i = 0; i < 8; ++i)
    x[i] = wl::convert<bfloat>(library::silu{}(wl::convert<float>(x[i]), {}) *
                               wl::convert<float>(up[i]));
  out[(int64_t{blockIdx.y} * vectors) + column] = x;
}

/// The peer multiplies by both matrices in one call, with its fastest kernel, and then gates.
void gated(int m, int n, int k) {
  const inputs<> in(m, n, k, 2);
  const wl::buffer<bfloat> both(2 * in.c.size());
  bench::cublas_gemm peer(
      library::problem<bfloat>{m, 2 * n, k, in.p.a, k, in.p.b, k, both.data(), 2L * n});
  std::vector<bench::contender> offered;
  bench::add_peers(offered, peer, in.p.b);
  const bench::contender product = bench::fastest(offered);
  const auto then_gate = [&](cudaStream_t s) {
    product.run(s);
    wl::launch(wl::config(s).grid(dim3(wl::ceil_div(n, 8 * 256), m)).block(256), apply_gate,
               reinterpret_cast<const wl::vec<bfloat>*>(both.data()),
               reinterpret_cast<wl::vec<bfloat>*>(in.c.data()), n / 8);
  };
  const auto fused = [&](cudaStream_t s) {
    library::multiply(in.p, s, large{}, library::gated{in.p.b + (int64_t{n} * k)});
  };
  // A typical value is the square of a typical sum, and the peer rounds both its factors.
  in.measure({{"warpline", fused}, {"cublas_then_gate", then_gate}},
             std::sqrt(static_cast<float>(k)) / 16, gated_product{});
}

const bench::family family([] {
  bench::add("gemm_layouts_bf16/a_k_b_k", layout<order::k_major, order::k_major>);
  bench::add("gemm_layouts_bf16/a_k_b_mn", layout<order::k_major, order::mn_major>);
  bench::add("gemm_layouts_bf16/a_mn_b_k", layout<order::mn_major, order::k_major>);
  bench::add("gemm_layouts_bf16/a_mn_b_mn", layout<order::mn_major, order::mn_major>);
  bench::add("gemm_bias_gelu_bf16/4096x4096x1024", [] { bias_and_gelu(4096, 4096, 1024); });
  bench::add("gemm_gated_bf16/2048x14336x4096", [] { gated(2048, 14336, 4096); });
});

}  // namespace
