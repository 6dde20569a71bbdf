// Every public name of the installed kernels, with the launchers' exact signatures. It is compiled
// and never run. Add to it; a change that needs an edit here breaks users' code.
#include <warpline/kernels/attention.cuh>
#include <warpline/kernels/compact.cuh>
#include <warpline/kernels/gemm.cuh>
#include <warpline/kernels/histogram.cuh>
#include <warpline/kernels/prefix_sum.cuh>
#include <warpline/kernels/row_norms.cuh>
#include <warpline/kernels/segmented.cuh>
#include <warpline/kernels/stencil.cuh>
#include <warpline/kernels/top_k.cuh>
#include <warpline/kernels/transpose.cuh>

namespace wl = warpline;
using stream = cudaStream_t;
using problem = wl::kernels::gemm::problem<__half>;

/// Compiles only if the function has exactly this signature.
template <class Signature>
void is(Signature*) {}

struct is_odd {
  __device__ bool operator()(int x) const { return x % 2 != 0; }
};

void arrays_and_rows() {
  is<void(const unsigned*, int64_t, unsigned*, int64_t, void*, size_t, stream)>(
      wl::kernels::histogram::count);
  is<size_t(int64_t, int64_t)>(wl::kernels::histogram::scratch_bytes);
  [[maybe_unused]] const wl::kernels::histogram::method how =
      wl::kernels::histogram::plan(1, 1).how;

  using scan = void(const int*, int*, int64_t, void*, size_t, stream);
  is<scan>(wl::kernels::prefix_sum::inclusive<int>);
  is<scan>(wl::kernels::prefix_sum::exclusive<int>);
  is<size_t(int64_t)>(wl::kernels::prefix_sum::scratch_bytes<int>);
  is<void(const int*, int64_t, is_odd, int*, int64_t*, void*, size_t, stream)>(
      wl::kernels::compact::copy_if<int, is_odd>);
  is<size_t(int64_t)>(wl::kernels::compact::scratch_bytes<int>);
  is<void(const float*, int64_t, float*, int64_t, int64_t, int64_t, stream)>(
      wl::kernels::transpose::transpose<float>);
  is<void(const float*, int64_t, float*, int64_t, int64_t, int64_t, wl::kernels::stencil::weights,
          stream)>(wl::kernels::stencil::step);

  using rows = wl::kernels::row_norms::matrices<float>;
  is<void(const rows&, stream)>(wl::kernels::row_norms::softmax<float>);
  is<void(const rows&, const float*, float, stream)>(wl::kernels::row_norms::rms_norm<float>);
  is<void(const rows&, const float*, const float*, float, stream)>(
      wl::kernels::row_norms::layer_norm<float>);
}

void segments() {
  is<void(const int*, int64_t, const int*, int64_t, int*, const int&, wl::plus, void*, size_t,
          stream)>(wl::kernels::segmented::reduce<int, int, wl::plus>);
  is<void(const int*, int64_t, const int*, int64_t, int*, void*, size_t, stream)>(
      wl::kernels::segmented::sum<int, int>);
  is<size_t(int64_t, int64_t)>(wl::kernels::segmented::scratch_bytes<int>);
}

void best_of_rows() {
  using select =
      void(const float*, int64_t, int64_t, int64_t, int64_t, float*, int*, void*, size_t, stream);
  is<select>(wl::kernels::top_k::largest<float, int>);
  is<select>(wl::kernels::top_k::smallest<float, int>);
  is<size_t(int64_t, int64_t, int64_t)>(wl::kernels::top_k::scratch_bytes<float>);
  static_assert(wl::kernels::top_k::max_k >= 2048);
}

/// What a GEMM method of the user's own can share with ours.
__global__ void own_method(
    const problem p, const __grid_constant__ wl::sink<wl::kernels::gemm::piece<__half, 64>> c) {
  static_assert(wl::kernels::gemm::depth == 64 && wl::kernels::gemm::piece_width == 64);
  static_assert(sizeof(wl::kernels::gemm::operands<__half, 64, 64>) ==
                2 * sizeof(wl::kernels::gemm::operand<__half, 64>));
  const auto team = wl::block_team<4>();
  const wl::warpgroup_fragment<64, 64> sums(team);
  auto out =
      wl::dynamic_shared<wl::store_ring<1, wl::kernels::gemm::piece<__half, 64>>>().open(team);
  wl::kernels::gemm::write(team, p, sums, 0, 0);
  wl::kernels::gemm::write_by_tma(out, c, wl::kernels::gemm::result(team, p, sums, 0, 0), 0, 0);
}

void products(const problem& g, const wl::kernels::attention::problem& p) {
  is<void(const problem&, stream)>(wl::kernels::gemm::multiply<__half>);
  is<void(const problem&, stream)>(wl::kernels::gemm::multistage::multiply<__half>);
  is<void(const problem&, stream, bool)>(
      wl::kernels::gemm::persistent::multiply<__half, wl::kernels::gemm::persistent::plan<__half>>);
  wl::kernels::gemm::accept(wl::kernels::gemm::simplified(g), own_method);

  using in = wl::kernels::attention::tensor<const __half>;
  using forward = void(in, in, in, wl::kernels::attention::tensor<__half>, float*,
                       const wl::kernels::attention::problem&, stream);
  is<forward>(wl::kernels::attention::forward<__half>);
  is<forward>(wl::kernels::attention::forward_by<wl::kernels::attention::plan<__half, 64>, __half>);
  wl::kernels::attention::require_valid(p);
}
