// The GEMM in the other formats beside cuBLAS, with the error of both, and the kernel that
// quantises.
#include <cuda_fp8.h>

#include <warpline/kernels/gemm.cuh>
#include <warpline/kernels/quantize.cuh>
#include <warpline/kernels/sparsity.cuh>

#include "support/products.cuh"

namespace {

namespace library = wl::kernels::gemm;
namespace quantize = wl::kernels::quantize;
using bfloat = __nv_bfloat16;
using fp8 = __nv_fp8_e4m3;
using library::among;
using library::kind;
using library::tile;

// The tiles that the model takes at these sizes. All the others would take minutes to compile.
using large = among<tile<kind::persistent, 128, 256>, tile<kind::multistage, 64, 128>>;
using of_doubles = among<tile<kind::persistent, 128, 128>, tile<kind::multistage, 64, 128>>;
using of_sparse = among<tile<kind::split, 256, 128>, tile<kind::multistage, 64, 128>>;

template <class T>
__global__ void fill(T* out, size_t count, uint64_t seed, bool pruned) {
  wl::for_each(cg::this_grid(), count, [&](size_t i) {
    const uint64_t draw = (seed << 40) + (2 * i);
    const double x =
        sqrt(-2 * log(1.0 - bench::unit_float(draw))) * cospi(2.0 * bench::unit_float(draw + 1));
    constexpr unsigned patterns = 0xca6953;
    const bool kept = !pruned || (patterns >> ((4 * (bench::mix(i / 4) % 6)) + (i % 4))) % 2 == 1;
    if constexpr (sizeof(T) == 1) {
      out[i] = wl::round_to<T>(static_cast<float>(32 * x));
    } else {
      out[i] = wl::convert<T>(kept ? x : 0);
    }
  });
}

/// Normal numbers, times 32 for the 8-bit types. A `pruned` array keeps two of every four.
template <class T>
wl::buffer<T> normal(size_t count, unsigned seed, bool pruned = false) {
  using stored = std::conditional_t<std::is_same_v<T, wl::tf32>, float, T>;
  wl::buffer<T> values(count);
  wl::launch(wl::config().block(256).fill_device(), fill<stored>,
             reinterpret_cast<stored*>(values.data()), count, uint64_t{seed}, pruned);
  wl::synchronize();
  return values;
}

/// Adds the squares of some elements' errors to `squares[0]`, and of their values to `squares[1]`.
/// Each reference is summed with the rounding errors of its steps, so it can judge doubles too.
template <class Problem>
__global__ void compare(Problem p, library::block_scales scales, double* squares) {
  const unsigned own = (blockIdx.x * blockDim.x) + threadIdx.x;
  const int64_t row = bench::mix(2 * uint64_t{own}) % p.m;
  const int64_t column = bench::mix((2 * uint64_t{own}) + 1) % p.n;
  double sum = 0;
  double lost = 0;
  for (int k = 0; k < p.k; ++k) {
    auto x = wl::convert<double>(p.a[(row * p.a_pitch) + k]);
    auto y = wl::convert<double>(p.b[(column * p.b_pitch) + k]);
    if (scales.a != nullptr) {
      x *= scales.a[(k / 128 * scales.a_pitch) + row];
      y *= scales.b[(column / 128 * (p.k / 128)) + (k / 128)];
    }
    const double product = __dmul_rn(x, y);
    const double next = sum + product;
    const double added = next - sum;
    lost += fma(x, y, -product) + ((sum - (next - added)) + (product - added));
    sum = next;
  }
  const double error = (wl::convert<double>(p.c[(row * p.c_pitch) + column]) - sum) - lost;
  atomicAdd(squares, error * error);
  atomicAdd(squares + 1, sum * sum);
}

/// The root of the mean square of the errors of 4,096 elements of C, over that of their values.
template <class Problem>
double error_of(const Problem& p, library::block_scales scales) {
  const wl::buffer<double> squares(2);
  wl::launch(wl::config().grid(128).block(32), compare<Problem>, p, scales, squares.data());
  const auto got = squares.to_host();
  return std::sqrt(got[0] / got[1]);
}

template <class T>
struct inputs {
  using problem = library::problem<T>;
  using Out = std::remove_pointer_t<decltype(problem::c)>;

  inputs(int m, int n, int k, bool pruned = false)
      : a(normal<T>(static_cast<size_t>(m) * k, 1)),
        b(normal<T>(static_cast<size_t>(n) * k, 2, pruned)),
        c(static_cast<size_t>(m) * n),
        p{m, n, k, a.data(), k, b.data(), k, c.data(), n} {
    bench::skip_unless(
        bench::compiled_arch() >= std::min(wl::facts().arch, 90) && bench::compiled_arch() >= 80,
        "these formats have no peer that is held to an older GPU's instructions");
    bench::skip_unless(!std::is_same_v<T, fp8> || wl::facts().arch >= 89,
                       "the peer has no fp8 here");
  }

  /// A result is right if its error is at most `allowed`.
  void measure(const std::vector<bench::contender>& contenders, double allowed,
               library::block_scales scales = {}) const {
    const auto error = [&] { return error_of(p, scales); };
    bench::trial t{contenders, bench::zeroing(c), [&] { return error() <= allowed; }};
    // With so few rows, reading B takes longer than the arithmetic.
    const bool reads = p.m <= 256;
    t.cache = reads ? bench::l2::cold : bench::l2::warm;
    t.limit = reads ? bench::bound::read : bench::bound::arithmetic;
    t.work = reads ? static_cast<double>(b.bytes()) : 2.0 * p.m * p.n * p.k;
    t.error = error;
    bench::measure(t);
  }

  template <class... Options>
  std::vector<bench::contender> beside(bench::cublas_gemm<T, Out>& peer, Options... options) const {
    std::vector<bench::contender> all{
        {"warpline", [=](cudaStream_t s) { library::multiply(p, s, options...); }}};
    const auto plainly = [&](const char* name, const auto& call) {
      return bench::contender{name, [=](cudaStream_t s) { call(p.b, s); }};
    };
    bench::add_peers(all, peer, p.m <= 256 ? bench::l2::cold : bench::l2::warm, plainly,
                     std::is_same_v<T, fp8>);
    return all;
  }

  wl::buffer<T> a, b;
  wl::buffer<Out> c;
  problem p;
};

template <class T, class Tiles>
void plain(int side, double allowed) {
  const inputs<T> in(side, side, side);
  bench::cublas_gemm peer(in.p);
  in.measure(in.beside(peer, Tiles{}), allowed);
}

/// Both sides have a scale for each operand, and sum in the same way.
template <class... Fast>
void scaled_fp8(int side) {
  const inputs<fp8> in(side, side, side);
  const wl::buffer<float> scales(std::vector{4.0F, 0.25F, 0.0F, 0.0F, 0.25F});
  const float* const of_b = scales.data() + 4;  // The peer needs 16-byte alignment.
  bench::cublas_gemm peer(in.p);
  peer.scale(scales.data(), of_b, false);
  if (sizeof...(Fast) > 0) peer.sum_fast();
  const library::scales both{library::per_tensor(scales.data()), library::per_tensor(of_b)};
  in.measure(in.beside(peer, large{}, both, Fast{}...), 0.01);
}

void block_scaled(int m, int n, int k) {
  const inputs<fp8> in(m, n, k);
  bench::skip_unless(wl::facts().arch == 90, "the peer has block scales only on Hopper");
  const wl::buffer<float> of_a(static_cast<size_t>(m) * (k / 128));
  const wl::buffer<float> of_b(static_cast<size_t>(wl::ceil_div(n, 128)) * (k / 128));
  quantize::activations<bfloat, fp8>(
      {m, k, normal<bfloat>(in.a.size(), 1).data(), k, in.a.data(), k}, of_a.data(), m, nullptr);
  quantize::weights<bfloat, fp8>({n, k, normal<bfloat>(in.b.size(), 2).data(), k, in.b.data(), k},
                                 of_b.data(), nullptr);
  bench::cublas_gemm peer(in.p);
  peer.scale(of_a.data(), of_b.data(), true);
  const library::block_scales scales{of_a.data(), m, of_b.data()};
  in.measure(in.beside(peer, scales), 0.004, scales);
}

/// The peer multiplies the same matrix with its zeros, by its fastest dense kernel.
void sparse(int side) {
  const inputs<bfloat> in(side, side, side, true);
  const wl::buffer<bfloat> values(in.b.size() / 2);
  const wl::buffer<unsigned> pattern(wl::pattern_words(side, side));
  wl::kernels::sparsity::compress_and_wait<bfloat>(
      {side, side, in.p.b, side, values.data(), side / 2, pattern.data()}, nullptr);
  auto halved = in.p;
  halved.b = values.data();
  halved.b_pitch = side / 2;
  bench::cublas_gemm peer(in.p);
  std::vector<bench::contender> dense;
  bench::add_peers(dense, peer, in.p.b);
  const auto ours = [&](cudaStream_t s) {
    library::multiply(halved, s, of_sparse{}, library::sparse{pattern.data()});
  };
  in.measure({{"warpline", ours}, {"cublas_dense", bench::fastest(dense).run}}, 0.004);
}

__global__ void find_far(const bfloat* in, const fp8* out, const float* scales, int rows,
                         int columns, int* wrong) {
  wl::for_each(cg::this_grid(), rows * columns, [&](int i) {
    const auto x = wl::convert<float>(in[i]);
    const float scale = scales[(i % columns / 128 * rows) + (i / columns)];
    if (!(fabsf((wl::convert<float>(out[i]) * scale) - x) <= (fabsf(x) / 15) + 1e-4F)) *wrong = 1;
  });
}

void quantize_activations(int rows, int columns) {
  const auto in = normal<bfloat>(static_cast<size_t>(rows) * columns, 1);
  const wl::buffer<fp8> out(in.size());
  const wl::buffer<float> scales(in.size() / 128);
  const auto ours = [&](cudaStream_t s) {
    quantize::activations<bfloat, fp8>({rows, columns, in.data(), columns, out.data(), columns},
                                       scales.data(), rows, s);
  };
  const auto verify = [&] {
    const wl::buffer<int> wrong(1);
    wl::launch(wl::config().block(256).fill_device(), find_far, in.data(), out.data(),
               scales.data(), rows, columns, wrong.data());
    return wrong.to_host()[0] == 0;
  };
  bench::measure({{{"warpline", ours}},
                  bench::zeroing(out),
                  verify,
                  bench::l2::cold,
                  1,
                  bench::bound::copy,
                  static_cast<double>(in.bytes() + out.bytes() + scales.bytes())});
}

const bench::family family([] {
  bench::add("gemm_fp8/8192x8192x8192", [] { scaled_fp8<library::fast_sums>(8192); });
  bench::add("gemm_fp8_promoted/8192x8192x8192", [] { scaled_fp8<>(8192); });
  for (const int m : {4096, 64})
    bench::add(bench::name_of("gemm_fp8_block_scaled", {m, 7168, 16384}),
               [=] { block_scaled(m, 7168, 16384); });
  bench::add("gemm_int8/8192x8192x8192", [] { plain<int8_t, large>(8192, 0); });
  bench::add("gemm_tf32/8192x8192x8192", [] { plain<wl::tf32, large>(8192, 0.001); });
  bench::add("gemm_f64/4096x4096x4096", [] { plain<double, of_doubles>(4096, 1e-14); });
  bench::add("gemm_sparse_bf16/8192x8192x8192", [] { sparse(8192); });
  bench::add("quantize_fp8/16384x7168", [] { quantize_activations(16384, 7168); });
  bench::add_shapes("gemm_fp8_block_scaled", "MxNxK",
                    [](const bench::shape& s) -> bench::case_body {
                      if (s[0] % 4 != 0 || s[1] % 16 != 0 || s[2] % 512 != 0)
                        throw std::invalid_argument(
                            "for the peer, M, N and K must be multiples of 4, 16 and 512");
                      return [s] { block_scaled(s[0], s[1], s[2]); };
                    });
});

}  // namespace
