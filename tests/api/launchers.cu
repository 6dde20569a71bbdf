// The examples' headers and launchers are released too. This pins their paths and signatures; it is
// compiled and never run. Add to it; a change that needs an edit here breaks users' code.
#include <array_sum/array_sum.cuh>
#include <attention/attention.cuh>
#include <attention/problem.cuh>
#include <attention/softmax.cuh>
#include <barrier_double_buffer/barrier_double_buffer.cuh>
#include <cluster_sum/cluster_sum.cuh>
#include <compact/compact.cuh>
#include <deadlock/deadlock.cuh>
#include <dependent_chain/dependent_chain.cuh>
#include <embedding_gather/embedding_gather.cuh>
#include <filter/filter.cuh>
#include <gemm/gemm.cuh>
#include <gemm/multistage.cuh>
#include <gemm/persistent.cuh>
#include <gemm/ping_pong.cuh>
#include <gemm/problem.cuh>
#include <gemm/specialized.cuh>
#include <histogram/histogram.cuh>
#include <l2_histogram/l2_histogram.cuh>
#include <moe_router/moe_router.cuh>
#include <multistage_stream/multistage_stream.cuh>
#include <particles/particles.cuh>
#include <pipeline_double_buffer/pipeline_double_buffer.cuh>
#include <prefix_sum/prefix_sum.cuh>
#include <pytorch/binding.cuh>
#include <quantizing_rms_norm/quantizing_rms_norm.cuh>
#include <radix_partition/radix_partition.cuh>
#include <row_norms/row_norms.cuh>
#include <stencil/stencil.cuh>
#include <transpose/transpose.cuh>
#include <two_streams/two_streams.cuh>

namespace wl = warpline;
using half_t = __half;
using stream = cudaStream_t;

/// Compiles only if the function has exactly this signature.
template <class Signature>
void is(Signature*) {}

struct is_odd {
  __device__ bool operator()(int x) const { return x % 2 != 0; }
};

void lessons(const particles::world& world, unsigned* words) {
  is<void(const int*, int64_t, int*, const array_sum::workspace&, stream)>(array_sum::sum);
  is<void(const float*, int64_t, float*, stream)>(barrier_double_buffer::add_pairs);
  is<void(const float*, int64_t, float*, stream)>(pipeline_double_buffer::add_pairs);
  is<void(const float*, int, int, float*, stream)>(cluster_sum::sum_rows);
  is<void(wl::source<deadlock::tile>, float*)>(deadlock::kernel);
  is<unsigned*(const unsigned*, unsigned*, unsigned*, int, int, bool, stream)>(
      dependent_chain::run);
  is<void(const float*, int, const int*, int, float*, const embedding_gather::workspace&, stream)>(
      embedding_gather::sum_bags);
  is<void(const float*, int64_t, float*, unsigned long long*, stream)>(filter::keep_positive);
  is<void(const unsigned*, int64_t, unsigned*, unsigned, const wl::l2_window&, stream)>(
      l2_histogram::count);
  is<void(const unsigned*, int64_t, unsigned*, stream)>(multistage_stream::add_up);
  is<void(const particles::world&, float, const particles::workspace&, stream)>(particles::step);
  [[maybe_unused]] const auto& [count, position, velocity, slot, population, start, sorted] = world;
  const two_streams::plan side_by_side;
  side_by_side.launch(side_by_side.chase_threads() + side_by_side.churn_threads(), words, words,
                      nullptr, nullptr);
}

void arrays_and_rows(const row_norms::matrices<float>& m, stencil::weights w) {
  is<void(const unsigned*, int64_t, unsigned*, int64_t, void*, size_t, stream)>(histogram::count);
  is<size_t(int64_t, int64_t)>(histogram::scratch_bytes);
  const histogram::plan plan(1, 1, wl::facts("A100"));
  [[maybe_unused]] const bool chosen = plan.how == histogram::method::direct ||
                                       plan.how == histogram::method::shared ||
                                       plan.how == histogram::method::partitioned ||
                                       plan.scratch_bytes == histogram::plan(1, 1).scratch_bytes;

  is<void(const int*, int*, int64_t, void*, size_t, stream)>(prefix_sum::inclusive<int>);
  is<void(const double*, double*, int64_t, void*, size_t, stream)>(prefix_sum::exclusive<double>);
  is<size_t(int64_t)>(prefix_sum::scratch_bytes<int>);
  is<void(const int*, int64_t, is_odd, int*, int64_t*, void*, size_t, stream)>(
      compact::copy_if<int, is_odd>);
  is<size_t(int64_t)>(compact::scratch_bytes<int>);
  is<void(const float*, int64_t, float*, int64_t, int64_t, int64_t, stream)>(
      transpose::transpose<float>);
  is<void(const float*, int64_t, float*, int64_t, int64_t, int64_t, stencil::weights, stream)>(
      stencil::step);
  [[maybe_unused]] const auto [centre, north, south, west, east] = w;

  is<void(const quantizing_rms_norm::problem&, stream)>(quantizing_rms_norm::normalize<8>);

  using rows = row_norms::matrices<float>;
  is<void(const rows&, stream)>(row_norms::softmax<float>);
  is<void(const rows&, const float*, float, stream)>(row_norms::rms_norm<float>);
  is<void(const rows&, const float*, const float*, float, stream)>(row_norms::layer_norm<float>);
  [[maybe_unused]] const rows copy{m.in, m.in_pitch, m.out, m.out_pitch, m.rows, m.columns};
}

void products(const gemm::problem<half_t>& g, const attention::problem& p,
              attention::tensor<half_t> t) {
  using problem = gemm::problem<half_t>;
  is<void(const problem&, stream)>(gemm::multiply<half_t>);
  is<void(const problem&, stream)>(gemm::multistage::multiply<half_t>);
  is<void(const problem&, stream)>(gemm::specialized::multiply<half_t>);
  is<void(const problem&, stream)>(gemm::ping_pong::multiply<half_t>);
  is<void(const problem&, stream, bool)>(
      gemm::persistent::multiply<half_t, gemm::persistent::plan<half_t, 2, 128, 1>>);
  gemm::persistent::multiply(
      problem{g.m, g.n, g.k, g.a, g.a_pitch, g.b, g.b_pitch, g.c, g.c_pitch, g.alpha, g.beta},
      nullptr);

  using in = attention::tensor<const half_t>;
  using forward =
      void(in, in, in, attention::tensor<half_t>, float*, const attention::problem&, stream);
  is<forward>(attention::forward<half_t>);
  is<forward>(attention::forward_by<attention::plan<half_t, 128, true, false>, half_t>);
  [[maybe_unused]] const in same{t.data, t.batch_stride, t.head_stride, t.row_stride};
  attention::require_valid(
      {p.batches, p.heads, p.kv_heads, p.queries, p.keys, p.head_size, p.causal, p.scale});
  [[maybe_unused]] const auto [batches, heads, kv_heads, queries, keys, size, causal, scale] = p;
  static_assert(std::is_same_v<decltype(scale), const float>);
}

void launchers_on_items() {
  is<void(const float*, int64_t, int*, float*, stream)>(moe_router::route);
  is<void(const unsigned*, int64_t, int, unsigned*, int*, stream)>(radix_partition::partition);
}
