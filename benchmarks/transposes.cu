// Transposes of odd and thin shapes in every size of element, beside a copy of the same bytes.
#include <warpline/kernels/transpose.cuh>
#include "support/bench.cuh"

namespace {

template <class T>
__global__ void find_misplaced(const T* in, const T* out, int64_t rows, int64_t columns,
                               int* wrong) {
  wl::for_each(cg::this_grid(), rows * columns, [&](int64_t i) {
    if (out[i] != in[(i % rows * columns) + (i / rows)]) *wrong = 1;
  });
}

template <class T>
void transpose_bits(int64_t rows, int64_t columns) {
  const auto in = bench::random_words(wl::ceil_div(rows * columns * sizeof(T), 4));
  const wl::buffer<unsigned> out(in.size());
  const auto* from = reinterpret_cast<const T*>(in.data());
  auto* to = reinterpret_cast<T*>(out.data());
  const auto ours = [&](cudaStream_t s) {
    wl::kernels::transpose::transpose(from, columns, to, rows, rows, columns, s);
  };
  std::vector<bench::contender> all{{"warpline", ours}, bench::copying(in, out)};
  all.back().verified = false;
  const auto verify = [&] {
    const wl::buffer<int> wrong(1);
    wl::launch(wl::config().block(256).fill_device(), find_misplaced<T>, from, to, rows, columns,
               wrong.data());
    return wrong.to_host()[0] == 0;
  };
  bench::measure(
      {all, bench::zeroing(out), verify, bench::l2::cold, 1, bench::bound::copy, 2.0 * in.bytes()});
}

template <class T>
void add_transposes(const std::vector<bench::shape>& shapes) {
  const std::string name = "transpose_u" + std::to_string(8 * sizeof(T));
  const auto make = [](const bench::shape& s) -> bench::case_body {
    return [s] { transpose_bits<T>(s[0], s[1]); };
  };
  for (const bench::shape& s : shapes) bench::add(bench::name_of(name, s), make(s));
  bench::add_shapes(name, "ROWSxCOLUMNS", make);
}

const bench::family transposes([] {
  add_transposes<uint8_t>({{16383, 16383}, {50'000'001, 3}});
  add_transposes<uint16_t>({{16383, 16383}});
  add_transposes<unsigned>({{50'000'001, 3}, {3, 50'000'001}});
  add_transposes<uint64_t>({{8191, 16383}});
});

}  // namespace
