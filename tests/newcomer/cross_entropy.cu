// A cross-entropy with its gradient in one kernel, written from the manual: rows in registers, an
// online softmax, and a mean that the last block finishes.
#include <cuda_bf16.h>

#include <cmath>

#include "support/guarded.cuh"

namespace {

using NewcomerCrossEntropy = gpu_test;

constexpr int warps = 4;
constexpr int vectors = 2;
constexpr int ignored = -100;
using tally = wl::several<float, int>;

/// What the block holds of a row at once. One vector is left for the row's skew.
template <class T>
constexpr int piece = ((32 * warps * vectors) - 1) * wl::vec<T>::size;

/// `gradient` is that of the summed loss, and may be `logits`. `mean` leaves out ignored rows.
template <class T>
__global__ void cross_entropy(const T* logits, const int* labels, int rows, int classes,
                              T* gradient, float* losses, float* mean,
                              wl::grid_scratch<tally>* scratch) {
  const auto team = wl::block_team<warps>();
  float own_loss = 0;
  int own_rows = 0;
  for (int row = blockIdx.x; row < rows; row += gridDim.x) {
    const T* const in = logits + (int64_t{row} * classes);
    T* const out = gradient + (int64_t{row} * classes);
    const int label = labels[row];
    if (label == ignored) {
      wl::for_each(team, classes, [&](int i) { out[i] = T{}; });
      if (team.thread_rank() == 0) losses[row] = 0;
      continue;
    }

    wl::softmax_state own{};
    for (int first = 0; first < classes; first += piece<T>) {
      const auto x = wl::load_row<vectors>(team, in + first, min(piece<T>, classes - first), T{});
#pragma unroll
      for (int i = 0; i < x.size; ++i) {
        if (x.holds(i)) own = wl::online_softmax{}(own, wl::softmax_state::of(x.as_float(i)));
      }
    }
    const float log_sum = wl::reduce(team, own, wl::online_softmax{}).log_sum_exp();

    for (int first = 0; first < classes; first += piece<T>) {
      auto x = wl::load_row<vectors>(team, in + first, min(piece<T>, classes - first), T{});
      const auto is_label = [&](int i) { return x.holds(i) && first + x.column(i) == label; };
#pragma unroll
      for (int i = 0; i < x.size; ++i) {
        if (!is_label(i)) continue;
        const float loss = log_sum - x.as_float(i);
        losses[row] = loss;
        own_loss += loss;
        ++own_rows;
      }
      x.assign([&](int i) {
        return wl::fast_exp(x.as_float(i) - log_sum) - (is_label(i) ? 1.0F : 0.0F);
      });
      wl::store_row(out + first, x);
    }
  }

  const auto total =
      scratch->reduce_to_last_block(tally{own_loss, own_rows}, wl::several{wl::plus{}, wl::plus{}});
  if (total && threadIdx.x == 0) *mean = wl::get<0>(*total) / max(wl::get<1>(*total), 1);
}

struct scene {
  int rows;
  int classes;
  float centre = 0;
  int ignore_every = 4;
  bool masked = false;  // All but the label and every 300th class are -inf.
  bool in_place = false;
};

template <class T>
void check(const scene& s) {
  SCOPED_TRACE(testing::Message() << s.rows << " x " << s.classes << " of " << sizeof(T) << " B");
  const size_t count = size_t{1} * s.rows * s.classes;
  auto labels = random_ints(s.rows, 0, s.classes - 1, s.classes);
  labels.front() = s.classes - 1;
  labels.back() = 0;
  for (int row = s.ignore_every - 1; row < s.rows; row += s.ignore_every) labels[row] = ignored;
  const auto drawn = random_floats(count, s.centre - 8, s.centre + 8, s.classes);
  std::vector<T> logits(count);
  for (size_t i = 0; i < count; ++i) {
    const int column = i % s.classes;
    const int label = labels[i / s.classes];
    const bool hidden = s.masked && column != label && column % 300 != 299;
    logits[i] = static_cast<T>(label == ignored ? NAN : hidden ? -INFINITY : drawn[i]);
  }

  const guarded<T> in(logits, 1);
  const guarded<T> apart(count, s.classes % 4);
  const guarded<T>& out = s.in_place ? in : apart;
  const guarded<float> losses(s.rows, 0);
  const guarded<float> mean(1, 0);
  const wl::buffer<int> device_labels(labels);
  const wl::workspace<wl::grid_scratch<tally>> scratch;
  run(wl::config().block(32 * warps).fill_device(std::min(s.rows, 24)), cross_entropy<T>, in.data(),
      device_labels.data(), s.rows, s.classes, out.data(), losses.data(), mean.data(),
      scratch.get());
  const auto got_gradient = out.to_host();
  const auto got_losses = losses.to_host();

  const double rounding = sizeof(T) == 2 ? 1.0 / 256 : 0;
  double total = 0;
  int counted = 0;
  for (int row = 0; row < s.rows; ++row) {
    const size_t start = size_t{1} * row * s.classes;
    const auto x = [&](int c) -> double { return static_cast<float>(logits[start + c]); };
    const bool counts = labels[row] != ignored;
    double sum = 0;
    for (int c = 0; c < s.classes; ++c) sum += std::exp(x(c) - s.centre);
    const double loss = counts ? std::log(sum) + s.centre - x(labels[row]) : 0;
    ASSERT_NEAR(got_losses[row], loss, 1e-4) << "row " << row;
    total += loss;
    counted += counts ? 1 : 0;
    for (int c = 0; c < s.classes; ++c) {
      const double p = counts ? std::exp(x(c) - s.centre) / sum : 0;
      const double want = p - (c == labels[row] ? 1 : 0);
      ASSERT_NEAR(static_cast<float>(got_gradient[start + c]), want,
                  (1e-4 * p) + ((rounding + 1e-6) * std::abs(want)))
          << "row " << row << ", class " << c;
    }
  }
  EXPECT_NEAR(mean.to_host()[0], total / std::max(counted, 1), 1e-4);
}

void check_both(const scene& s) {
  check<float>(s);
  check<__nv_bfloat16>(s);
}

TEST_F(NewcomerCrossEntropy, AnyNumberOfClasses) {
  for (const int classes : {1, 2, 7, 33, 1000, 1020, 1021, 2040, 2041, 50257})
    check_both({9, classes});
}

TEST_F(NewcomerCrossEntropy, MoreRowsThanBlocks) { check_both({301, 131}); }

TEST_F(NewcomerCrossEntropy, LogitsFarFromZero) {
  for (const float centre : {-500.0F, 500.0F}) check_both({6, 3001, centre});
}

TEST_F(NewcomerCrossEntropy, EveryLabelIgnored) { check_both({5, 77, 0, 1}); }

TEST_F(NewcomerCrossEntropy, MaskedClasses) { check_both({7, 4099, 0, 4, true}); }

TEST_F(NewcomerCrossEntropy, InPlace) { check_both({30, 4099, 0, 4, false, true}); }

}  // namespace
