// Items that are made from their positions or from offsets, and the collectives that take them.
#include "support/sequences.cuh"

namespace {

using MadeItems = gpu_test;

/// Writes each element plus its position. Returns the calls of `make`, or -1 if one was out of
/// order or an item past the end is not zero.
struct add_positions {
  template <class Group>
  __device__ int operator()(const Group& group, const int* in, int count, int* out) const {
    int calls = 0;
    int last = -1;
    bool wrong = false;
    const auto x = wl::make_items<3, wl::warp_striped>(group, count, [&](int at) {
      wrong |= at <= last;
      last = at;
      ++calls;
      return in[at] + at;
    });
    const auto whole = wl::make_items<3, wl::warp_striped>(group, [](int at) { return at; });
    for (int i = 0; i < 3; ++i)
      wrong |= (!x.holds(group, i) && x[i] != 0) || whole[i] != x.position(group, i);
    wl::store_items(group, out, x);
    return wl::any(group, wrong) ? -1 : wl::reduce(group, calls, wl::plus{});
  }
};

TEST_F(MadeItems, EachPositionWithinTheSequenceIsMadeOnce) {
  expect_on_sequences<3, add_positions>(random_ints(3072, 1, 999), [](std::vector<int> in) {
    for (size_t i = 0; i < in.size(); ++i) in[i] += static_cast<int>(i);
    return outcome<int>{in, static_cast<int>(in.size())};
  });
}

/// Indices fall as positions rise, and all items past the end have the index 0.
struct best_of_own_indices {
  template <class Group>
  __device__ int operator()(const Group& group, const int* in, int count, int*) const {
    const auto x = wl::make_items<2>(group, count,
                                     [&](int at) { return wl::indexed<int>{in[at], 5000 - at}; });
    return wl::top_k<2>(group, x)[1].index;
  }
};

TEST_F(MadeItems, TheLowestOwnIndexWinsATie) {
  expect_on_sequences<2, best_of_own_indices>(random_ints(2048, -3, -1), [](std::vector<int> in) {
    const int size = static_cast<int>(in.size());
    std::reverse(in.begin(), in.end());
    return outcome<int>{{}, size < 2 ? -1 : 5000 - (size - 1 - stable_order(in, true)[1])};
  });
}

template <class Offset>
struct segments_task {
  const Offset* offsets;
  Offset segments;
  int64_t first;
};

/// For each item: its segment, and for blocked items how much of that the group holds.
struct numbered {
  int segment[3];
  int length[3];
  int count;
};

template <class Arrangement>
struct number_segments {
  template <class Group, class Task>
  __device__ numbered operator()(const Group& group, const Task& t) const {
    const auto numbers = wl::segment_numbers<3, Arrangement>(group, t.offsets, t.segments, t.first);
    numbered got{{}, {}, numbers.count(group)};
    for (int i = 0; i < 3; ++i) got.segment[i] = static_cast<int>(numbers[i]);
    if constexpr (std::is_same_v<Arrangement, wl::blocked>) {
      const auto ones = wl::make_items<3>(group, got.count, [](int) { return 1; });
      const auto sums =
          wl::segmented_reduce(group, ones, wl::segment_starts(group, numbers), wl::plus{});
      for (int i = 0; i < 3; ++i) got.length[i] = sums.holds(group, i) ? sums[i] : 0;
    }
    return got;
  }
};

template <class Arrangement, class Offset>
void expect_numbers(const std::vector<int>& lengths, Offset base) {
  std::vector<Offset> offsets{base};
  std::vector<int> owners(2);  // From two elements before the first segment.
  for (size_t s = 0; s < lengths.size(); ++s) {
    offsets.push_back(offsets.back() + lengths[s]);
    owners.insert(owners.end(), lengths[s], static_cast<int>(s));
  }
  const guarded<Offset> on_device(offsets, 1);
  const int size = static_cast<int>(owners.size());
  for (const int skipped : {0, 2, size / 2, size - 1, size + 5}) {
    SCOPED_TRACE(testing::Message() << lengths.size() << " segments, skipped " << skipped);
    const segments_task<Offset> task{on_device.data(), static_cast<Offset>(lengths.size()),
                                     static_cast<int64_t>(base) - 2 + skipped};
    const auto expected = [&](const auto& members, size_t rank) {
      constexpr bool blocked = std::is_same_v<Arrangement, wl::blocked>;
      const int threads = static_cast<int>(members.size());
      numbered want{{}, {}, std::clamp(size - skipped, 0, 3 * threads)};
      for (int i = 0; i < 3; ++i) {
        const int at = static_cast<int>(blocked ? (3 * rank) + i : (i * members.size()) + rank);
        if (at >= want.count) continue;
        const int* const held = &owners[skipped];
        const auto [begin, end] = std::equal_range(held, held + want.count, held[at]);
        want.segment[i] = held[at];
        want.length[i] = blocked ? static_cast<int>(end - begin) : 0;
      }
      return want;
    };
    expect_at_every_level(std::vector(1024, task), number_segments<Arrangement>{}, expected);
  }
}

TEST_F(MadeItems, SegmentNumbersPassOverEmptySegments) {
  std::vector<int> mostly_empty(5000);
  mostly_empty[700] = 1;
  mostly_empty[701] = 96;
  mostly_empty[4000] = 2;
  const std::vector<std::vector<int>> cases = {
      {}, {0, 0}, {4000}, mostly_empty, random_ints(3000, 0, 2), random_ints(90, 0, 70)};
  for (const auto& lengths : cases) {
    expect_numbers<wl::blocked>(lengths, 2);
    expect_numbers<wl::striped>(lengths, uint64_t{1} << 33);
  }
}

__global__ void log_sum_exp_of(const float* in, int count, float* out) {
  const auto team = wl::block_team<2>();
  const auto states = wl::make_items<3, wl::striped>(
      team, count, [&](int at) { return wl::softmax_state::of(in[at]); });
  *out = wl::reduce(team, states, wl::online_softmax{}).log_sum_exp();
}

TEST_F(MadeItems, LogSumExpPassesOverMinusInfinity) {
  EXPECT_EQ(wl::softmax_state{}.log_sum_exp(), -INFINITY);
  for (const int count : {1, 2, 65, 192}) {
    for (const int hidden_every : {1, 2, 1000}) {
      auto values = random_floats(count, 190, 210, count);
      for (int i = 0; i < count; i += hidden_every) values[i] = -INFINITY;
      double sum = 0;
      for (const float v : values) sum += std::exp(double{v});
      const guarded<float> in(values, 1);
      const guarded<float> out(1, 0);
      run(blocks(1, 64), log_sum_exp_of, in.data(), count, out.data());
      EXPECT_FLOAT_EQ(out.to_host()[0], static_cast<float>(std::log(sum)))
          << count << " values, every " << hidden_every << " hidden";
    }
  }
}

}  // namespace
