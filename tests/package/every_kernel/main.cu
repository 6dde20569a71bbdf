// Calls every kernel of an installed warpline, on inputs whose results are known.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <vector>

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

namespace wl = warpline;
namespace kernels = wl::kernels;

namespace {

constexpr int n = 64;
constexpr int size = n * n;
bool good = true;

template <class T>
void expect(const char* name, const wl::buffer<T>& out, size_t at, float want) {
  const auto got = wl::convert<float>(out.to_host()[at]);
  if (std::abs(got - want) <= 1e-3F * std::abs(want)) return;
  std::cerr << name << " gave " << got << ", not " << want << '\n';
  good = false;
}

struct is_three {
  __device__ bool operator()(unsigned x) const { return x == 3; }
};

void arrays() {
  std::vector<unsigned> values(size);
  for (unsigned i = 0; i < size; ++i) values[i] = i % 4;
  const wl::buffer<unsigned> in(values);
  const wl::buffer<unsigned> out(size);
  const wl::buffer<int64_t> kept(1);
  const wl::buffer<char> scratch(std::max({kernels::prefix_sum::scratch_bytes<unsigned>(size),
                                           kernels::compact::scratch_bytes<unsigned>(size),
                                           kernels::segmented::scratch_bytes<unsigned>(size, 2),
                                           kernels::histogram::scratch_bytes(size, 4)}));

  kernels::prefix_sum::inclusive(in.data(), out.data(), size, scratch.data(), scratch.size(),
                                 nullptr);
  expect("prefix_sum", out, size - 1, 1.5F * size);
  kernels::compact::copy_if(in.data(), size, is_three{}, out.data(), kept.data(), scratch.data(),
                            scratch.size(), nullptr);
  expect("compact", kept, 0, 0.25F * size);
  kernels::histogram::count(in.data(), size, out.data(), 4, scratch.data(), scratch.size(),
                            nullptr);
  expect("histogram", out, 2, 0.25F * size);
  const wl::buffer<int> offsets(std::vector{0, 2, n});
  kernels::segmented::sum(in.data(), size, offsets.data(), 2, out.data(), scratch.data(),
                          scratch.size(), nullptr);
  expect("segmented", out, 1, (1.5F * n) - 1);
  kernels::transpose::transpose(in.data(), n, out.data(), n, n, n, nullptr);
  expect("transpose", out, 3 * n, 3);
  const wl::buffer<int> columns(size);
  kernels::top_k::largest(in.data(), n, n, n, 2, out.data(), columns.data(), nullptr, 0, nullptr);
  expect("top_k", columns, 1, 7);
}

void rows() {
  const wl::buffer<float> twos(std::vector(size, 2.0F));
  const wl::buffer<float> out(size);
  kernels::stencil::step(twos.data(), n, out.data(), n, n, n, {1, 1, 1, 1, 1}, nullptr);
  expect("stencil", out, 0, 6);
  kernels::row_norms::softmax<float>({twos.data(), n, out.data(), n, n, n}, nullptr);
  expect("softmax", out, size - 1, 1.0F / n);
  const wl::buffer<int8_t> bytes(size);
  kernels::quantize::weights<float, int8_t>({n, n, twos.data(), n, bytes.data(), n}, out.data(),
                                            nullptr);
  expect("quantize", bytes, size - 1, 127);
  const wl::buffer<int8_t> values(size);
  const wl::buffer<unsigned> pattern(wl::pattern_words(n, 2));
  kernels::sparsity::compress_and_wait<int8_t>(
      {n, 2, bytes.data(), n, values.data(), n, pattern.data()}, nullptr);
  expect("sparsity", values, n + 1, 127);
}

void products() {
  const wl::buffer<__half> twos(std::vector(size, wl::convert<__half>(2)));
  const wl::buffer<__half> out(size);
  kernels::gemm::multiply<__half>({n, n, n, twos.data(), n, twos.data(), n, out.data(), n},
                                  nullptr);
  expect("gemm", out, size - 1, 4 * n);
  const kernels::attention::tensor<const __half> in{twos.data(), size, size, n};
  kernels::attention::forward<__half>(in, in, in, {out.data(), size, size, n}, nullptr,
                                      {1, 1, 1, n, n, n, true, 0.125F}, nullptr);
  expect("attention", out, size - 1, 2);
}

}  // namespace

int main() try {
  arrays();
  rows();
  if (wl::facts().arch >= 80) products();
  return good ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
