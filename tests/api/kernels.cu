// Every public name of the installed kernels, with the launchers' exact signatures. It is compiled
// and never run. Add to it; a change that needs an edit here breaks users' code.
#include <warpline/kernels/attention.cuh>
#include <warpline/kernels/compact.cuh>
#include <warpline/kernels/gemm.cuh>
#include <warpline/kernels/histogram.cuh>
#include <warpline/kernels/prefix_sum.cuh>
#include <warpline/kernels/quantize.cuh>
#include <warpline/kernels/row_norms.cuh>
#include <warpline/kernels/segmented.cuh>
#include <warpline/kernels/sparsity.cuh>
#include <warpline/kernels/stencil.cuh>
#include <warpline/kernels/top_k.cuh>
#include <warpline/kernels/transpose.cuh>

#include "kernel_signatures.cuh"
#include "kernel_types.cuh"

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

struct own_epilogue {
  __device__ float operator()(float x, wl::kernels::gemm::place at) const {
    return x * static_cast<float>(at.row + at.column + at.matrix);
  }
};

size_t products_with_options(const problem& g, const int* ends, void* memory, stream s) {
  const auto released = wl::kernels::gemm::multiply<__half>;  // The name is of one function.
  released(g, s);
  using wl::kernels::gemm::kind;
  const wl::kernels::gemm::among<wl::kernels::gemm::tile<kind::split, 32, 64, 2>> one;
  const wl::kernels::gemm::problem<__half, float, wl::kernels::gemm::order::mn_major,
                                   wl::kernels::gemm::order::k_major>
      other{};
  wl::kernels::gemm::multiply(other, s, one, wl::kernels::gemm::batches{1, 0, 0, 0},
                              wl::kernels::gemm::bias{g.a, 0}, wl::kernels::gemm::gelu{},
                              wl::kernels::gemm::residual{g.a, 8, 0}, own_epilogue{});
  wl::kernels::gemm::multiply(g, s, one, wl::kernels::gemm::groups{1, ends, 0},
                              wl::kernels::gemm::gated{g.b, wl::kernels::gemm::gelu_tanh{}},
                              wl::kernels::gemm::silu{});
  const wl::kernels::gemm::method first =
      wl::kernels::gemm::methods(g, s, wl::kernels::gemm::scratch{memory, 0}).at(0);
  const wl::kernels::gemm::method own{wl::kernels::gemm::kind::persistent,
                                      first.rows,
                                      first.columns,
                                      first.parts,
                                      first.in_scratch,
                                      first.down,
                                      first.across,
                                      first.multicast};
  wl::kernels::gemm::multiply(
      g, s, wl::kernels::gemm::fastest(g, s, wl::kernels::gemm::same_bits_for_any_m{}));
  return wl::kernels::gemm::to_string(own).size() + wl::kernels::gemm::scratch_bytes(g, s);
}

void formats(const float* in, int8_t* bytes, float* scales, unsigned* pattern, int64_t* fault,
             stream s) {
  const wl::kernels::quantize::problem<float, int8_t> rounded{1, 16, in, 16, bytes, 16};
  wl::kernels::quantize::activations(rounded, scales, 4, s);
  wl::kernels::quantize::weights(rounded, scales, s);
  const wl::kernels::sparsity::problem<int8_t> halved{1, 16, bytes, 16, bytes, 16, pattern};
  wl::kernels::sparsity::compress_and_wait(halved, s);
  wl::kernels::sparsity::compress(halved, fault, s);
  *fault = wl::kernels::sparsity::no_fault;

  const wl::kernels::gemm::among<wl::kernels::gemm::tile<wl::kernels::gemm::kind::split, 16, 64>>
      one;
  const wl::kernels::gemm::mixed_problem<int8_t, uint8_t, float> p{};
  const wl::kernels::gemm::scale whole = wl::kernels::gemm::per_tensor(scales, 0);
  wl::kernels::gemm::multiply(
      p, s, one, wl::kernels::gemm::sparse{pattern, pattern},
      wl::kernels::gemm::scales{whole, wl::kernels::gemm::per_row(scales, 0), whole});
  static_cast<void>(wl::kernels::gemm::block_scales{scales, 4, scales, scales});
  static_cast<void>(wl::kernels::gemm::fast_sums{});
}

void products(const wl::kernels::attention::problem& p) {
  is<void(const problem&, stream)>(wl::kernels::gemm::multiply<__half>);

  using in = wl::kernels::attention::tensor<const __half>;
  using forward = void(in, in, in, wl::kernels::attention::tensor<__half>, float*,
                       const wl::kernels::attention::problem&, stream);
  is<forward>(wl::kernels::attention::forward<__half>);
  is<forward>(wl::kernels::attention::forward<__half, 64>);
  is<forward>(wl::kernels::attention::forward_by<wl::kernels::attention::plan<__half, 64>, __half>);
  wl::kernels::attention::require_valid(p);
}

void attention_options(wl::kernels::attention::problem p,
                       wl::kernels::attention::tensor<const __half> in,
                       wl::kernels::attention::tensor<__half> out, const int* list, float* floats,
                       stream s) {
  p.align_to_last_key = true;
  p.window_before = p.window_after = 1;
  p.query_starts = p.key_starts = p.key_lengths = list;
  p.pages = wl::kernels::attention::page_table{list, 1, 16, 1};
  const wl::named_range range("a launcher");
  static_assert(std::is_same_v<decltype(wl::instrumented_build), const bool>);
  static_assert(std::is_same_v<wl::kernels::scratch, wl::kernels::gemm::scratch>);
  const wl::kernels::attention::scratch room{floats, wl::kernels::attention::scratch_bytes(p)};
  wl::kernels::attention::forward<__half, 256>(in, in, in, out, floats, p, s, room,
                                               wl::kernels::attention::alibi{floats});
  const wl::kernels::attention::repeatable in_order;
  wl::kernels::attention::backward<__half, 64>(
      in, in, in, in, floats, wl::kernels::attention::gradients<__half>{in, out, out, out, floats},
      p, floats, wl::kernels::attention::backward_scratch_bytes(p, in_order), s, in_order,
      wl::kernels::attention::soft_cap{1});
  static_cast<void>(wl::kernels::attention::place{0, 0, 0, 0, 0});
}

void rows_of_two_inputs(const wl::kernels::row_norms::matrices<float>& m, float* x, stream s) {
  const wl::kernels::row_norms::residual<float> r{x, 1, x, 1};
  wl::kernels::row_norms::add_rms_norm(m, r, x, 0, s);
  wl::kernels::row_norms::add_layer_norm(m, r, x, x, 0, s);
  const wl::kernels::row_norms::gradients<float> d{x, 1, x, 1, x, 1, 1, 1, x, 1};
  const size_t bytes = wl::kernels::row_norms::backward_scratch_bytes<float>(1, 1);
  wl::kernels::row_norms::softmax_backward(d, s);
  wl::kernels::row_norms::rms_norm_backward(d, x, 0, x, x, bytes, s);
  wl::kernels::row_norms::layer_norm_backward(d, x, 0, x, x, x, bytes, s);
}
