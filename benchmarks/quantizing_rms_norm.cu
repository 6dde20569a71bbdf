// The quantizing_rms_norm example, beside the same kernel written with CUB for one width.
#include <cub/block/block_reduce.cuh>

#include "quantizing_rms_norm/quantizing_rms_norm.cuh"
#include "support/bench.cuh"

namespace {

namespace example = quantizing_rms_norm;
using example::bf16;
using example::fp8;
using example::problem;

/// It needs aligned arrays and a width that is a multiple of 8.
template <int Threads, cub::BlockReduceAlgorithm Algorithm>
__global__ void __launch_bounds__(Threads) with_cub(problem p) {
  using block_reduce = cub::BlockReduce<float2, Threads, Algorithm>;
  __shared__ typename block_reduce::TempStorage storage;
  __shared__ float factor;
  const size_t row = size_t{blockIdx.x} * p.columns;
  const auto column = [](int v) { return 8 * ((v * Threads) + static_cast<int>(threadIdx.x)); };
  uint4 x[2] = {};
  uint4 in[2] = {};
  wl::vec<float, 8> y[2] = {};
#pragma unroll
  for (int v = 0; v < 2; ++v) {
    if (column(v) >= p.columns) continue;
    x[v] = *reinterpret_cast<const uint4*>(p.residual + row + column(v));
    in[v] = *reinterpret_cast<const uint4*>(p.in + row + column(v));
    y[v] = *reinterpret_cast<const wl::vec<float, 8>*>(p.weight + column(v));
  }
  float2 own{0, 0};
#pragma unroll
  for (int v = 0; v < 2; ++v) {
    auto* const sums = reinterpret_cast<__nv_bfloat162*>(&x[v]);
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
      sums[i / 2] = __hadd2(sums[i / 2], reinterpret_cast<const __nv_bfloat162*>(&in[v])[i / 2]);
      const float2 sum = __bfloat1622float2(sums[i / 2]);
      y[v][i] *= sum.x;
      y[v][i + 1] *= sum.y;
      own.x = fmaf(sum.y, sum.y, fmaf(sum.x, sum.x, own.x));
      own.y = fmaxf(fmaxf(own.y, fabsf(y[v][i])), fabsf(y[v][i + 1]));
    }
    if (column(v) < p.columns) *reinterpret_cast<uint4*>(p.residual + row + column(v)) = x[v];
  }
  const float2 all = block_reduce(storage).Reduce(
      own, [](float2 a, float2 b) { return float2{a.x + b.x, fmaxf(a.y, b.y)}; });
  if (threadIdx.x == 0) {
    const float norm = rsqrtf(__fdividef(all.x, static_cast<float>(p.columns)) + p.epsilon);
    const float scale = fmaxf(all.y * norm * (1 / example::largest_fp8), example::least_scale);
    p.scales[blockIdx.x] = scale;
    factor = __fdividef(norm, scale);
  }
  __syncthreads();  // `factor` is written.
#pragma unroll
  for (int v = 0; v < 2; ++v) {
    const auto four = [&](int i) {
      return __nv_fp8x4_e4m3(float4{y[v][i] * factor, y[v][i + 1] * factor, y[v][i + 2] * factor,
                                    y[v][i + 3] * factor})
          .__x;
    };
    if (column(v) < p.columns)
      *reinterpret_cast<uint2*>(p.out + row + column(v)) = {four(0), four(4)};
  }
}

/// In double, a block for each row. `before` is what the residual held.
__global__ void check_rows(problem p, const bf16* before, int* wrong) {
  const auto block = cg::this_thread_block();
  const size_t row = size_t{blockIdx.x} * p.columns;
  const auto sum = [&](int i) {
    return wl::convert<double>(
        wl::convert<bf16>(wl::convert<float>(before[row + i]) + wl::convert<float>(p.in[row + i])));
  };
  double squares = 0;
  double top = 0;
  wl::for_each(block, p.columns, [&](int i) {
    squares += sum(i) * sum(i);
    top = fmax(top, fabs(sum(i) * p.weight[i]));
  });
  const double norm = rsqrt((wl::reduce(block, squares, wl::plus{}) / p.columns) + p.epsilon);
  const double scale = wl::reduce(block, top, wl::maximum{}) * norm / example::largest_fp8;
  if (!(fabs(p.scales[blockIdx.x] - scale) <= 1e-5 * scale)) *wrong = 1;
  wl::for_each(block, p.columns, [&](int i) {
    const double want = sum(i) * p.weight[i] * norm / scale;
    const double half_a_step = fmax(fabs(want) / 16, 0x1p-10);
    if (!(fabs(wl::convert<double>(p.out[row + i]) - want) <= 1.001 * half_a_step)) *wrong = 1;
    if (wl::convert<double>(p.residual[row + i]) != sum(i)) *wrong = 1;
  });
}

template <int Columns>
void normalize(int rows, bench::l2 cache) {
  const size_t count = size_t{Columns} * rows;
  const auto in = bench::normal_bfloats(count, 1);
  const auto before = bench::normal_bfloats(count, 2);
  std::vector<float> weights(Columns);
  for (int i = 0; i < Columns; ++i) weights[i] = 0.5F + bench::unit_float(i);
  const wl::buffer<float> weight(weights);
  const wl::buffer<bf16> residual(count);
  const wl::buffer<fp8> out(count);
  const wl::buffer<float> scales(rows);
  const problem p{in.data(), residual.data(), weight.data(), out.data(), scales.data(),
                  rows,      Columns};

  std::vector<bench::contender> all{
      {"warpline", [&](cudaStream_t s) { example::normalize<Columns>(p, s); }}};
  if constexpr (Columns % 8 == 0) {
    constexpr int threads = 32 * wl::ceil_div(Columns, 32 * example::per_thread);
    const auto how = wl::config().grid(rows).block(threads);
    all.push_back(bench::fastest(
        {bench::launching("cub", how, with_cub<threads, cub::BLOCK_REDUCE_WARP_REDUCTIONS>, p),
         bench::launching("cub", how, with_cub<threads, cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>,
                          p)},
        cache));
  }
  const auto reset = [&](cudaStream_t s) {
    bench::copying(before, residual).run(s);
    bench::zeroing(out)(s);
    bench::zeroing(scales)(s);
  };
  const auto verify = [&] {
    const wl::buffer<int> wrong(1);
    wl::launch(wl::config().grid(rows).block(256), check_rows, p, before.data(), wrong.data());
    return wrong.to_host()[0] == 0;
  };
  bench::measure(
      {all, reset, verify, cache, 1, bench::bound::copy, 7.0 * static_cast<double>(count)});
}

template <int Columns>
void add_case(int rows, bench::l2 cache = bench::l2::cold) {
  bench::add(bench::name_of("quantizing_rms_norm", {rows, Columns}),
             [=] { normalize<Columns>(rows, cache); });
}

const bench::family family([] {
  add_case<4096>(32, bench::l2::warm);
  add_case<4096>(8192);
  add_case<1024>(32768);
  add_case<7168>(8192);
  add_case<2881>(16384);
});

}  // namespace
