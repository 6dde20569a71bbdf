// Attention, with each of its two overlaps on and off. benchmarks/pytorch.py times it beside cuDNN.
#include <warpline/kernels/attention.cuh>

#include "support/bench.cuh"

namespace {

namespace attention = wl::kernels::attention;

using bfloat = __nv_bfloat16;
constexpr int tokens = 16384;
constexpr int model_width = 2048;

/// A warp works out one row of the output by the definition. The rows are 1,021 apart.
template <int Size>
__global__ void count_wrong(const bfloat* q, const bfloat* k, const bfloat* v, const bfloat* out,
                            attention::problem p, int* wrong) {
  constexpr int own = Size / 32;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int64_t row = int64_t{blockIdx.x} * 1021;
  const int query = static_cast<int>(row % p.queries);
  const auto at = [&](const bfloat* array, int64_t r, int i) {
    return wl::convert<float>(array[(r * Size) + (32 * i) + threadIdx.x]);
  };
  float sums[own] = {};
  float total = 0;
  for (int key = 0; key < (p.causal ? query + 1 : p.keys); ++key) {
    float score = 0;
    for (int i = 0; i < own; ++i) score += at(q, row, i) * at(k, row - query + key, i);
    const float weight = expf(p.scale * wl::reduce(warp, score, wl::plus{}));
    total += weight;
    for (int i = 0; i < own; ++i) sums[i] += weight * at(v, row - query + key, i);
  }
  for (int i = 0; i < own; ++i) {
    if (!(fabsf(at(out, row, i) - (sums[i] / total)) <= 2e-3F + (fabsf(sums[i] / total) / 64)))
      *wrong = 1;
  }
}

template <int Size>
void attend(int length, bool causal) {
  bench::skip_unless(wl::has_wgmma(), "the attention example is for sm_90a");
  constexpr size_t count = size_t{tokens} * model_width;
  constexpr int heads = model_width / Size;
  const attention::problem p{tokens / length, heads, heads,  length,
                             length,          Size,  causal, 1 / std::sqrt(float{Size})};
  const auto q = bench::normal_bfloats(count, 1);
  const auto k = bench::normal_bfloats(count, 2);
  const auto v = bench::normal_bfloats(count, 3);
  const wl::buffer<bfloat> out(count);
  const wl::buffer<int> wrong(std::vector{0});
  const auto by = [&](const char* name, auto plan) {
    return bench::contender{name, [&](cudaStream_t stream) {
                              const int64_t head = int64_t{length} * Size;
                              attention::forward_by<decltype(plan), bfloat>(
                                  {q.data(), heads * head, head, Size},
                                  {k.data(), heads * head, head, Size},
                                  {v.data(), heads * head, head, Size},
                                  {out.data(), heads * head, head, Size}, nullptr, p, stream);
                            }};
  };

  const auto verify = [&] {
    wl::launch(wl::config().grid(count / Size / 1021).block(32), count_wrong<Size>, q.data(),
               k.data(), v.data(), out.data(), p, wrong.data());
    return wrong.to_host()[0] == 0;
  };
  using attention::plan;
  bench::measure(
      {{by("warpline", plan<bfloat, Size>{}), by("warpline_both", plan<bfloat, Size, true, true>{}),
        by("warpline_ping_pong_only", plan<bfloat, Size, true, false>{}),
        by("warpline_overlap_only", plan<bfloat, Size, false, true>{}),
        by("warpline_neither", plan<bfloat, Size, false, false>{})},
       bench::zeroing(out),
       verify,
       bench::l2::warm,
       1,
       bench::bound::tensor,
       (causal ? 2.0 : 4.0) * count * length});
}

const bench::family family([] {
  bench::add("attention_bf16/d128_s4096", [] { attend<128>(4096, false); });
  bench::add("attention_bf16/d128_s16384_causal", [] { attend<128>(16384, true); });
  bench::add("attention_bf16/d64_s4096", [] { attend<64>(4096, false); });
});

}  // namespace
