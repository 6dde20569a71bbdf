// The GEMM beside cuBLAS: the ladder on a few shapes, and sweeps over the layers of models.
#include <gemm/gemm.cuh>
#include <gemm/ping_pong.cuh>
#include <gemm/specialized.cuh>
#include <warpline/host/tracer.cuh>

#include "support/products.cuh"
#include "support/traced_gemm.cuh"

namespace {

namespace library = wl::kernels::gemm;
using bfloat = __nv_bfloat16;
using problem = gemm::problem<bfloat>;
using product = bench::cublas_gemm<bfloat>::product;

using bench::is_right;

// With few rows and a long k, cuBLAS may round a dozen partial sums or more.
constexpr float slack_for_any_shape = 1.0F / 16;

enum class rows : unsigned char { launcher, ladder, multistage };

void multiply(int m, int n, int k, rows wanted, float slack = 1.0F / 128) {
  bench::skip_unless(bench::compiled_arch() >= 80, "tensor-core products need sm_80");
  const auto a = bench::normal_bfloats(static_cast<size_t>(m) * k, 1);
  const auto b = bench::normal_bfloats(static_cast<size_t>(n) * k, 2);
  const wl::buffer<bfloat> c(static_cast<size_t>(m) * n);
  const problem p{m, n, k, a.data(), k, b.data(), k, c.data(), n};
  const auto ours = [&](const char* name, void (*step)(const problem&, cudaStream_t)) {
    return bench::contender{name, [=](cudaStream_t stream) { step(p, stream); }};
  };

  bench::cublas_gemm peer(p);
  std::vector<bench::contender> contenders{ours("warpline", wanted == rows::multistage
                                                                ? gemm::multistage::multiply<bfloat>
                                                                : gemm::multiply<bfloat>)};
  bench::add_peers(contenders, peer, p.b);
  if (wanted == rows::ladder && wl::has_wgmma()) {
    contenders.push_back(ours("warpline_specialized", gemm::specialized::multiply<bfloat>));
    contenders.push_back(ours("warpline_persistent", [](const problem& q, cudaStream_t s) {
      gemm::persistent::multiply(q, s);
    }));
    contenders.push_back(ours("warpline_ping_pong", gemm::ping_pong::multiply<bfloat>));
  }
  bench::measure({contenders, bench::zeroing(c), [&] { return is_right(p, slack); },
                  bench::l2::warm, 1, bench::bound::tensor, 2.0 * m * n * k});
}

/// Two blocks record all their events in every run.
void multiply_traced(int side) {
  bench::skip_unless(wl::has_wgmma(), "the traced method needs sm_90a");
  const size_t elements = static_cast<size_t>(side) * side;
  const auto a = bench::normal_bfloats(elements, 1);
  const auto b = bench::normal_bfloats(elements, 2);
  const wl::buffer<bfloat> c(elements);
  const problem p{side, side, side, a.data(), side, b.data(), side, c.data(), side};
  wl::tracer tracer;
  bool traced = false;
  const auto with = [&](cudaStream_t s) {
    bench::traced_gemm(p, s);
    traced = true;
  };
  const auto without = [&](cudaStream_t s) { gemm::persistent::multiply(p, s, false); };
  const auto reset = [&](cudaStream_t s) {
    bench::zeroing(c)(s);
    tracer.clear(s);
    traced = false;
  };
  const auto verify = [&] {
    const wl::trace t = tracer.read();
    return is_right(p, 1.0F / 128) && (t.events() > 0 || !traced) && t.dropped() == 0;
  };
  bench::measure({{{"warpline", with}, {"untraced", without}},
                  reset,
                  verify,
                  bench::l2::warm,
                  1,
                  bench::bound::tensor,
                  2.0 * side * side * side});
}

/// As the layers of a model run: a graph of products, each with weights B that are not in L2.
void multiply_cold(int m, int n, int k) {
  bench::skip_unless(bench::compiled_arch() >= 80, "tensor-core products need sm_80");
  // Up to this many rows, reading the weights takes longer than the arithmetic.
  constexpr int few_rows = 256;
  const double elements = static_cast<double>(n) * k;
  // About 200 us of work on an H100, beside which the start of a graph hardly counts.
  const int layers =
      static_cast<int>(std::clamp(7.5e10 / (elements * std::max(m, few_rows)), 1.0, 32.0));
  // cuBLASLt's suggestions count on addresses that are multiples of 256 bytes.
  const size_t stride = 128 * wl::ceil_div(static_cast<size_t>(n) * k, 128);
  const auto a = bench::normal_bfloats(static_cast<size_t>(m) * k, 1);
  const auto b = bench::normal_bfloats(layers * stride, 2);
  const wl::buffer<bfloat> c(static_cast<size_t>(m) * n);
  const auto with = [&](const bfloat* weights) {
    return problem{m, n, k, a.data(), k, weights, k, c.data(), n};
  };
  const problem last = with(b.data() + ((layers - 1) * stride));

  const auto in_graph = [&](const char* name, const product& call) {
    call(b.data(), nullptr);  // What a first call loads or allocates must stay out of the capture.
    wl::synchronize();
    return bench::replayed({name, [&](cudaStream_t s) {
                              for (int i = 0; i < layers; ++i) call(b.data() + (i * stride), s);
                            }});
  };
  // With clusters, this is the call without scratch. Ampere code needs some to split K.
  const wl::buffer<char> memory(bench::compiled_arch() < 90 ? library::scratch_bytes(last, nullptr)
                                                            : 0);
  const library::scratch room{memory.data(), memory.bytes()};
  bench::cublas_gemm peer(last);
  std::vector<bench::contender> contenders;
  contenders.push_back(in_graph("warpline", [&](const bfloat* weights, cudaStream_t s) {
    gemm::multiply(with(weights), s, room);
  }));
  if (library::methods(last, nullptr, room).at(0).parts > 1) {
    contenders.push_back(in_graph("warpline_any_m", [&](const bfloat* weights, cudaStream_t s) {
      gemm::multiply(with(weights), s, library::same_bits_for_any_m{});
    }));
  }
  bench::add_peers(contenders, peer, bench::l2::cold, in_graph);
  const bool reads = m <= few_rows;
  bench::measure({contenders, bench::zeroing(c),
                  [&] { return is_right(last, slack_for_any_shape); }, bench::l2::cold,
                  static_cast<double>(layers), reads ? bench::bound::read : bench::bound::tensor,
                  reads ? elements * sizeof(bfloat) : 2 * elements * m});
}

void add(const char* family, int m, int n, int k, rows wanted) {
  bench::add(bench::name_of(family, {m, n, k}), [=] { multiply(m, n, k, wanted); });
}

void add_sweeps() {
  const auto add_cold = [](const char* sweep, int m, int n, int k) {
    bench::add(bench::name_of(sweep, {m, n, k}), [=] { multiply_cold(m, n, k); });
  };
  const int weights[][2] = {{4096, 4096}, {12288, 4096}, {5120, 13824},
                            {2048, 7168}, {1280, 5120},  {896, 4864}};
  for (const auto& size : weights) {
    for (const int m : {1, 8, 32, 128, 256, 768, 2048, 8192})
      add_cold("gemm_sweep_bf16", m, size[0], size[1]);
  }
  // The widths of models are multiples of 64. These are from 512 to 32,768.
  for (int i = 0; i < 40; ++i) {
    add_cold("gemm_seeded_sweep_bf16", bench::drawn_size(3 * i, 1, 8192),
             64 * bench::drawn_size((3 * i) + 1, 8, 512),
             64 * bench::drawn_size((3 * i) + 2, 8, 512));
  }
}

void add_own_shapes(const char* family, void (*body)(int m, int n, int k)) {
  bench::add_shapes(family, "MxNxK", [body](const bench::shape& s) -> bench::case_body {
    if (s[1] % 8 != 0 || s[2] % 8 != 0)
      throw std::invalid_argument("N and K must be multiples of 8, which is 16 bytes");
    return [body, s] { body(s[0], s[1], s[2]); };
  });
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
  bench::add("gemm_traced_bf16/4096x4096x4096", [] { multiply_traced(4096); });
  add_sweeps();
  add_own_shapes("gemm_bf16", [](int m, int n, int k) {
    multiply(m, n, k, rows::launcher, slack_for_any_shape);
  });
  add_own_shapes("gemm_cold_bf16", multiply_cold);
});

}  // namespace
