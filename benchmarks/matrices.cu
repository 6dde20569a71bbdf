// The row_norms, transpose and stencil examples, beside a copy of the same bytes.
#include <warpline/kernels/row_norms.cuh>
#include <warpline/kernels/stencil.cuh>
#include <warpline/kernels/transpose.cuh>
#include "support/bench.cuh"

namespace {

namespace row_norms = wl::kernels::row_norms;
namespace stencil = wl::kernels::stencil;
namespace transpose = wl::kernels::transpose;

using bf16 = __nv_bfloat16;
enum class norm_kind : unsigned char { softmax, rms, layer };
constexpr float epsilon = 1e-5F;

wl::config everywhere() { return wl::config().block(256).fill_device(); }

template <class T>
__global__ void fill(T* data, size_t count) {
  wl::for_each(cg::this_grid(), count,
               [&](size_t i) { data[i] = wl::convert<T>((8 * bench::unit_float(i + count)) - 3); });
}

template <class T>
wl::buffer<T> random_numbers(size_t count) {
  wl::buffer<T> numbers(count);
  wl::launch(everywhere(), fill<T>, numbers.data(), count);
  wl::synchronize();
  return numbers;
}

/// Times `all` beside memcpy. `checker(arguments..., wrong)` sets `*wrong` if the output is.
template <class T, class Checker, class... Arguments>
void measure_beside_copy(std::vector<bench::contender> all, const wl::buffer<T>& in,
                         const wl::buffer<T>& out, Checker checker, Arguments... arguments) {
  all.push_back(bench::copying(in, out));
  all.back().verified = false;
  const auto verify = [&] {
    const wl::buffer<int> wrong(1);
    wl::launch(everywhere(), checker, arguments..., wrong.data());
    return wrong.to_host()[0] == 0;
  };
  bench::measure(
      {all, bench::zeroing(out), verify, bench::l2::cold, 1, bench::bound::copy, 2.0 * in.bytes()});
}

/// In double, a block for each row. The inputs are small enough for the textbook formulas.
__global__ void check_rows(norm_kind kind, const bf16* in, const bf16* out, const bf16* weight,
                           const bf16* bias, int64_t rows, int columns, int* wrong) {
  const auto block = cg::this_thread_block();
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    const auto at = [&](const bf16* data, int i) { return wl::convert<double>(data[i]); };
    const bf16* x = in + (row * columns);
    double sum = 0;
    double squares = 0;
    wl::for_each(block, columns, [&](int i) {
      sum += kind == norm_kind::softmax ? exp(at(x, i)) : at(x, i);
      squares += at(x, i) * at(x, i);
    });
    sum = wl::reduce(block, sum, wl::plus{});
    const double mean = kind == norm_kind::layer ? sum / columns : 0;
    const double scale =
        rsqrt((wl::reduce(block, squares, wl::plus{}) / columns) - (mean * mean) + epsilon);
    wl::for_each(block, columns, [&](int i) {
      double want = (at(x, i) - mean) * scale * at(weight, i);
      if (kind == norm_kind::layer) want += at(bias, i);
      if (kind == norm_kind::softmax) want = exp(at(x, i)) / sum;
      const double slack = (0.004 * fabs(want)) + (kind == norm_kind::layer ? 1e-5 : 0);
      if (!(fabs(at(out + (row * columns), i) - want) <= slack)) *wrong = 1;
    });
  }
}

void normalise(norm_kind kind, int columns, int64_t elements = int64_t{1} << 28) {
  const int64_t rows = elements / columns;
  const auto in = random_numbers<bf16>(rows * columns);
  const auto weight = random_numbers<bf16>(columns);
  const auto bias = random_numbers<bf16>(columns + 1);
  const wl::buffer<bf16> out(in.size());
  const auto ours = [&](cudaStream_t s) {
    const row_norms::matrices<bf16> m{in.data(), columns, out.data(), columns, rows, columns};
    if (kind == norm_kind::softmax) row_norms::softmax(m, s);
    if (kind == norm_kind::rms) row_norms::rms_norm(m, weight.data(), epsilon, s);
    if (kind == norm_kind::layer) row_norms::layer_norm(m, weight.data(), bias.data(), epsilon, s);
  };
  std::vector<bench::contender> all{{"warpline", ours}};
  measure_beside_copy(all, in, out, check_rows, kind, in.data(), out.data(), weight.data(),
                      bias.data(), rows, columns);
}

__global__ void check_transposed(const float* in, const float* out, int64_t rows, int64_t columns,
                                 int* wrong) {
  wl::for_each(cg::this_grid(), rows * columns, [&](int64_t i) {
    if (out[i] != in[(i % rows * columns) + (i / rows)]) *wrong = 1;
  });
}

void transpose_matrix(int64_t rows, int64_t columns) {
  const auto in = random_numbers<float>(rows * columns);
  const wl::buffer<float> out(in.size());
  const auto ours = [&](cudaStream_t s) {
    transpose::transpose(in.data(), columns, out.data(), rows, rows, columns, s);
  };
  std::vector<bench::contender> all{{"warpline", ours}};
  measure_beside_copy(all, in, out, check_transposed, in.data(), out.data(), rows, columns);
}

__global__ void check_stencil(const float* in, const float* out, int64_t rows, int64_t columns,
                              stencil::weights w, int* wrong) {
  const auto at = [&](int64_t y, int64_t x) {
    return y >= 0 && y < rows && x >= 0 && x < columns ? double{in[(y * columns) + x]} : 0;
  };
  wl::for_each(cg::this_grid(), rows * columns, [&](int64_t i) {
    const int64_t y = i / columns;
    const int64_t x = i % columns;
    const double want = (w.centre * at(y, x)) + (w.north * at(y - 1, x)) +
                        (w.south * at(y + 1, x)) + (w.west * at(y, x - 1)) +
                        (w.east * at(y, x + 1));
    if (!(fabs(out[i] - want) <= 1e-5)) *wrong = 1;
  });
}

void smooth_matrix(int64_t rows, int64_t columns) {
  const auto in = random_numbers<float>(rows * columns);
  const wl::buffer<float> out(in.size());
  const stencil::weights w{0.5F, 0.11F, 0.12F, 0.13F, 0.14F};
  const auto ours = [&](cudaStream_t s) {
    stencil::step(in.data(), columns, out.data(), columns, rows, columns, w, s);
  };
  std::vector<bench::contender> all{{"warpline", ours}};
  measure_beside_copy(all, in, out, check_stencil, in.data(), out.data(), rows, columns, w);
}

const bench::family family([] {
  const std::pair<std::string, norm_kind> kinds[] = {{"softmax_bf16", norm_kind::softmax},
                                                     {"rms_norm_bf16", norm_kind::rms},
                                                     {"layer_norm_bf16", norm_kind::layer}};
  for (const auto& named : kinds) {
    const norm_kind kind = named.second;
    for (const int columns : {128, 1024, 4096, 12345, 32768, 50257, 262144}) {
      bench::add(named.first + '/' + std::to_string(columns) + "_columns",
                 [=] { normalise(kind, columns); });
    }
    bench::add(named.first + "/4096_columns_x10",
               [=] { normalise(kind, 4096, int64_t{10} << 28); });
    bench::add_shapes(named.first, "ROWSxCOLUMNS",
                      [kind](const bench::shape& s) -> bench::case_body {
                        return [kind, s] { normalise(kind, s[1], int64_t{s[0]} * s[1]); };
                      });
  }
  // The second size is odd, and the third has ten times the elements of the first.
  for (const int edge : {16384, 16383, 51840}) {
    bench::add(bench::name_of("transpose_f32", {edge, edge}),
               [=] { transpose_matrix(edge, edge); });
    bench::add(bench::name_of("stencil_f32", {edge, edge}), [=] { smooth_matrix(edge, edge); });
  }
  bench::add_shapes("transpose_f32", "ROWSxCOLUMNS", [](const bench::shape& s) -> bench::case_body {
    return [s] { transpose_matrix(s[0], s[1]); };
  });
  bench::add_shapes("stencil_f32", "ROWSxCOLUMNS", [](const bench::shape& s) -> bench::case_body {
    return [s] { smooth_matrix(s[0], s[1]); };
  });
});

}  // namespace
