#include "support/test.cuh"

namespace {

using Row = gpu_test;

/// out = in + extra; also counts the elements that came back as the fill value.
template <class T>
__global__ void add_rows(const T* in, const T* extra, T* out, int length, int* filled) {
  auto row = wl::load_row<4>(cg::this_thread_block(), in, length, T{111});
  const auto more = wl::load_row<4>(row.share, extra, T{0}, wl::cache_hint::evict_last());
  for (int i = 0; i < row.size; ++i) {
    if (!row.holds(i) && row[i] == 111) atomicAdd(filled, 1);
  }
  row.assign([&](int i) { return row[i] + more[i]; });
  wl::store_row(out, row);
}

template <class T>
void expect_rows(int length, int threads) {
  constexpr int per_vector = wl::vec<T>::size;
  const auto data = random_bits<T>(length + 32, length);
  const wl::buffer<T> in(data);
  for (int from = 0; from < per_vector; ++from) {
    for (int to = 0; to < per_vector; ++to) {
      std::vector<T> want(length + 32, T{77});
      const wl::buffer<T> out(want);
      const wl::buffer<int> filled(1);
      run(blocks(1, threads), add_rows<T>, in.data() + from, in.data() + 8, out.data() + to, length,
          filled.data());
      for (int i = 0; i < length; ++i) want[to + i] = data[from + i] + data[8 + i];
      ASSERT_TRUE(same_elements(out.to_host(), want))
          << length << " elements from offset " << from << " to " << to;
      ASSERT_EQ(filled.to_host()[0], (threads * 4 * per_vector) - length);
    }
  }
}

TEST_F(Row, AnyLengthAndAlignmentLeavesGuardsAlone) {
  expect_rows<uint16_t>(46, 2);
  expect_rows<uint16_t>(3584, 128);
  expect_rows<uint8_t>(100, 2);
  expect_rows<unsigned>(0, 32);
  expect_rows<unsigned>(1, 32);
  expect_rows<uint64_t>(255, 32);
}

}  // namespace
