// What the memory and the tensor cores can do at best. Other cases are reported as a share of
// these.
#include "support/bench.cuh"

namespace {

using bench::gib;

void read_ceiling() {
  const auto in = bench::random_words(gib);  // 4 GiB, so that ramping up and down hardly counts.
  const unsigned want = bench::sum_of(in.data(), in.size());
  const wl::buffer<unsigned> sum(1);
  bench::measure({{{"plain_loads",
                    [&](cudaStream_t s) { bench::read_all(in.data(), in.size(), sum.data(), s); }}},
                  bench::zeroing(sum),
                  [&] { return sum.to_host()[0] == want; },
                  bench::l2::cold,
                  1,
                  bench::bound::read,
                  4.0 * gib});
}

void copy_ceiling() {
  const auto in = bench::random_words(gib / 4);
  const wl::buffer<unsigned> out(in.size());
  bench::measure({{bench::copying(in, out)},
                  bench::zeroing(out),
                  [&] { return bench::equal_words(in.data(), out.data(), in.size()); },
                  bench::l2::cold,
                  1,
                  bench::bound::copy,
                  2.0 * gib});
}

constexpr int products = 512;

/// Multiplies tiles of ones over and over, which costs no traffic and little power.
template <class Fragment, int Groups>
__global__ void __launch_bounds__(32 * Fragment::warps * Groups) multiply_ones(int* wrong) {
  using bfloat = __nv_bfloat16;
  __shared__ wl::swizzled_tile<bfloat, 128, Fragment::columns, 64> ones;
  const auto block = cg::this_thread_block();
  wl::for_each(block, ones.size, [&](int i) { ones.data()[i] = wl::convert<bfloat>(1); });
  wl::sync_for_mma(block);
  const wl::team<Fragment::warps, 0, 1, Groups> group(__shfl_sync(~0U, threadIdx.x / 32, 0));
  const wl::packed_fragment<bfloat, wl::fragment<Fragment::warps, 64, 64>> left(
      group, wl::submatrix<64, 64>(ones, 0));
  wl::accumulator<Fragment> sum(group);
#pragma unroll 1
  for (int i = 0; i < products; ++i) sum.add(left, wl::transposed(ones), wl::no_stage{});
  sum.wait().each([&](float x, wl::cell) {
    if (x != 64 * products) *wrong = 1;
  });
}

void tensor_ceiling() {
  bench::skip_unless(bench::compiled_arch() >= 80, "tensor-core products need sm_80");
  const wl::buffer<int> wrong(1);
  const auto how = wl::config().grid(2 * wl::facts().sms).block(256);
  std::vector contenders{
      bench::launching("mma_sync", how, multiply_ones<wl::warp_fragment<64, 64>, 8>, wrong.data())};
  if (wl::has_wgmma())
    contenders.push_back(bench::launching(
        "wgmma", how, multiply_ones<wl::warpgroup_fragment<64, 256>, 2>, wrong.data()));
  bench::measure({contenders, bench::zeroing(wrong), [&] { return wrong.to_host()[0] == 0; },
                  bench::l2::warm, 1, bench::bound::tensor,
                  2.0 * wl::facts().sms * products * 2 * 128 * 256 * 64});
}

const bench::family family([] {
  bench::add("ceiling/tensor", tensor_ceiling);
  bench::add("ceiling/read", read_ceiling);
  bench::add("ceiling/copy", copy_ceiling);
});

}  // namespace
