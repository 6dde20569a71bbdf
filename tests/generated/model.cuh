// What each thread must get from a step, by plain loops on the host.
#pragma once

#include "generated/steps.cuh"

namespace steps {

/// How the blocks of a launch share a program. A block that has its own is a grid of one.
struct grid_shape {
  unsigned blocks;
  unsigned cluster_blocks;
};

/// The members of every group, by their rank in the grid.
inline std::vector<std::vector<unsigned>> groups_of(group who, grid_shape shape) {
  std::map<unsigned, std::vector<unsigned>> members;
  for (unsigned at = 0; at < shape.blocks * threads; ++at) {
    const unsigned t = at % threads;
    const unsigned within_block[] = {t / 8,
                                     t / 32,
                                     (t / 32 * 2) + (is_picked(t) ? 1 : 0),
                                     (t >= 64 ? 1U : 0U) + (t >= 160 ? 1U : 0U),
                                     t / 64,
                                     t / 128,
                                     t >= 32 ? 1U : 0U,
                                     0,
                                     0};
    unsigned id = 0;
    if (who <= group::block) id = (at / threads * threads) + within_block[static_cast<int>(who)];
    if (who == group::cluster) id = at / threads / shape.cluster_blocks;
    members[id].push_back(at);
  }
  std::vector<std::vector<unsigned>> all;
  all.reserve(members.size());
  for (auto& entry : members) all.push_back(std::move(entry.second));
  return all;
}

/// The result of each member for the steps of item_steps.cuh, from the value `x` that each brings.
inline std::vector<unsigned> item_results(op what, const std::vector<unsigned>& x) {
  const size_t n = x.size();
  std::vector<unsigned> out(n);
  if (what == op::several) {
    unsigned sum = *std::max_element(x.begin(), x.end());
    for (const unsigned v : x) sum += v % 1024;
    out.assign(n, sum);
    return out;
  }
  if (what == op::segmented) {
    for (size_t first = 0, last = 0; first < n; first = last) {
      unsigned sum = 0;
      while (last < n && (x[last] % 16 == 0) == (x[first] % 16 == 0)) sum += x[last++];
      for (size_t r = first; r < last; ++r) {
        const auto started = [r](int offset) { return offset <= static_cast<int>(r); };
        out[r] = sum + std::count_if(segment_offsets.begin() + 1, segment_offsets.end(), started);
      }
    }
    return out;
  }
  std::vector<unsigned> sequence(2 * n);
  const size_t lanes = std::min<size_t>(n, 32);
  for (size_t r = 0; r < n; ++r) {
    const bool warp_striped = what == op::partition_in_scratch;
    const size_t first = warp_striped ? (r / 32 * 64) + (r % 32) : 2 * r;
    sequence[first] = x[r];
    sequence[first + (warp_striped ? lanes : 1)] = second_of(x[r]);
  }
  if (what == op::top_k) {
    const auto best = std::max_element(sequence.begin(), sequence.end());
    const unsigned value = std::exchange(*best, 0);
    const auto second = std::max_element(sequence.begin(), sequence.end()) - sequence.begin();
    out.assign(n, value + static_cast<unsigned>(second));
    return out;
  }
  if (what == op::scan_items)
    std::exclusive_scan(sequence.begin(), sequence.end(), sequence.begin(), 0U);
  if (what == op::sort) std::sort(sequence.begin(), sequence.end());
  if (what == op::partition_in_scratch) {
    std::vector<unsigned> by_digit;
    for (unsigned digit = 0; digit < 8; ++digit) {
      std::copy_if(sequence.begin(), sequence.end(), std::back_inserter(by_digit),
                   [&](unsigned key) { return key % 8 == digit; });
    }
    sequence = by_digit;
  }
  for (size_t r = 0; r < n; ++r) {
    out[r] = what == op::exchange ? sequence[r] + (3 * sequence[n + r])
                                  : sequence[2 * r] + (3 * sequence[(2 * r) + 1]);
  }
  return out;
}

/// The result of each member of one group.
inline std::vector<unsigned> results_of(step s, const std::vector<unsigned>& members) {
  const auto n = static_cast<unsigned>(members.size());
  const unsigned first = members[0] % threads;
  const unsigned home = home_of(s.who, first, first);
  std::vector<unsigned> x(n);
  for (unsigned r = 0; r < n; ++r)
    x[r] = value_of(s, s.who >= group::cluster ? members[r] : members[r] % threads);

  std::vector<unsigned> out(n);
  const auto each = [&](auto result) {
    for (unsigned r = 0; r < n; ++r) out[r] = result(r);
    return out;
  };
  const auto all_get = [&](unsigned result) { return std::vector<unsigned>(n, result); };
  const auto sum_of = [&](unsigned count, auto term) {
    unsigned sum = 0;
    for (unsigned r = 0; r < count; ++r) sum += term(x[r]);
    return sum;
  };
  const auto whole = [](unsigned v) { return v; };
  const auto small = [](unsigned v) { return v % 1024; };
  const auto odd = [](unsigned v) { return v % 2; };
  unsigned running = 0;
  affine map{1, 0};
  const auto composed = [&](unsigned r) { return (map = compose{}(map, {x[r] | 1, x[r]})).b; };
  const bool produces = first < 64;
  const bool second_team = first >= 160;

  switch (s.what) {
    case op::sum:
    case op::sum_in_scratch:
    case op::reopen:
    case op::last_block:
    case op::mutex:
      return all_get(sum_of(n, whole));
    case op::ordered:
      return all_get(each(composed).back());
    case op::scan_in_scratch:
      return each(composed);
    case op::scan:
    case op::reserve:
      return each([&](unsigned r) { return std::exchange(running, running + x[r]); });
    case op::broadcast:
    case op::broadcast_in_scratch:
      return all_get(x[s.salt % n]);
    case op::float_sum:
      return all_get(sum_of(n, small));
    case op::some_in_scratch:
      return all_get(sum_of(1 + (s.salt % n), small));
    case op::array_sum:
      return all_get(sum_of(n, small) + (3 * sum_of(n, odd)) + (5 * n));
    case op::arg_max:
      return all_get(static_cast<unsigned>(
          std::max_element(x.begin(), x.end(),
                           [&](unsigned a, unsigned b) { return small(a) < small(b); }) -
          x.begin()));
    case op::fragments:
      return each([&](unsigned r) {
        unsigned down = 0;
        unsigned across = 0;
        for (unsigned other = 0; other < n; ++other) {
          if (other % 4 == r % 4) down += 2 * small(x[other]);
          if (other % 32 / 4 == r % 32 / 4) across = std::max(across, small(x[other]));
        }
        return 4 * (down + across);
      });
    case op::count:
      return all_get(sum_of(n, odd));
    case op::rank_among_true:
      return each([&](unsigned r) { return std::exchange(running, running + odd(x[r])); });
    case op::several:
    case op::segmented:
    case op::scan_items:
    case op::exchange:
    case op::sort:
    case op::partition_in_scratch:
    case op::top_k:
      return item_results(s.what, x);
    case op::copy:
    case op::copy_on_barrier:
    case op::store:
    case op::barrier:
      return each([&](unsigned r) { return word_of(s, home, r + 1); });
    case op::store_ring:
      return each([&](unsigned r) { return 2 * word_of(s, home, r + 1); });
    case op::multistage:
      return each([&](unsigned r) { return 3 * word_of(s, home, r + 1); });
    case op::pages:
      return each([&](unsigned r) {
        return ((r + 1) % tile_words < 28 ? 2 : 1) * word_of(s, home, r + 1);
      });
    case op::flag:
      return all_get(x[n - 1]);
    case op::shuffle:
      return each([&](unsigned r) { return x[x[r] % n]; });
    case op::match:
      return each([&](unsigned r) {
        return sum_of(n, [&](unsigned v) { return v % 4 == x[r] % 4 ? 1U : 0U; });
      });
    case op::named_barrier:
      return each([&](unsigned r) { return x[n - 1 - r]; });
    case op::ring_load:
    case op::ring_write:
      return each([&](unsigned r) { return produces ? 0 : word_of(s, 0, r + 1); });
    case op::turn:
    case op::rotation:
      return all_get(second_team ? s.salt : 0);
    case op::ring_in_turns:
      return all_get(produces ? 0 : s.salt + (second_team ? 1 : 0));
    case op::send:
    case op::grid_barrier:
      return each([&](unsigned r) { return x[(r + n - threads) % n]; });
    case op::queue:
      return all_get(queue_items(s) * (queue_items(s) + 1) / 2);
  }
  return out;
}

/// Each thread folds its results into one word.
class model {
 public:
  explicit model(grid_shape shape) : shape_(shape) {
    for (int who = 0; who <= static_cast<int>(group::grid); ++who)
      groups_.push_back(groups_of(static_cast<group>(who), shape));
  }

  std::vector<unsigned> digests(const program& p) const {
    std::vector<unsigned> all(size_t{shape_.blocks} * threads);
    for (int i = 0; i < p.size; ++i) {
      for (const auto& members : groups_[static_cast<size_t>(p.at[i].who)]) {
        const auto results = results_of(p.at[i], members);
        for (size_t r = 0; r < members.size(); ++r)
          all[members[r]] = mix(all[members[r]]) + results[r];
      }
    }
    return all;
  }

 private:
  grid_shape shape_;
  std::vector<std::vector<std::vector<unsigned>>> groups_;
};

}  // namespace steps
