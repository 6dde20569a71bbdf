// Gives every kind of group up to a block a sequence of its own, at awkward lengths and alignments.
#pragma once

#include "support/guarded.cuh"
#include "support/scopes.cuh"

template <class In, class Out>
struct sequence_task {
  const In* in;
  Out* out;
  int count;
};

/// What a call has to write, and what it has to return to every member.
template <class Out, class Result = int>
struct outcome {
  std::vector<Out> written;
  Result returned = {};
};

template <class Call>
struct on_sequence {
  template <class Group, class Task>
  __device__ auto operator()(const Group& group, const Task& task) const {
    return Call{}(group, task.in, task.count, task.out);
  }
};

/// Checks `Call{}(group, in, count, out)` against `expected(the group's elements)`. A group holds
/// `N` items a thread. With `whole`, every count is the group's room.
template <int N, class Call, class In, class Expected>
void expect_on_sequences(const std::vector<In>& data, Expected expected, bool whole = false) {
  using Out = typename decltype(expected(data).written)::value_type;
  using Result = decltype(expected(data).returned);
  using task = sequence_task<In, Out>;
  constexpr size_t most = size_t{1024} * N;
  ASSERT_GE(data.size(), most);
  for (int round = 0; round < (whole ? 2 : 5); ++round) {
    const guarded<In> in(data, round % 2);
    for (const layout& l : layouts()) {
      const guarded<Out> out(most, round % 2 * 3);
      std::vector<task> tasks(l.threads());
      std::vector<Out> want(most, guarded<Out>::pattern());
      std::vector<Result> want_returned;
      want_returned.resize(l.threads(), expected({data[0]}).returned);
      int first = 0;
      for (const auto& [id, members] : l.groups()) {
        const int room = N * static_cast<int>(members.size());
        const int counts[] = {room, room + 7, room - 1, static_cast<int>(mix(id + room) % room),
                              static_cast<int>(id + room) % 3 - 1};
        const int count = whole ? room : counts[round];
        const auto begin = data.begin() + first;
        const auto result = expected({begin, begin + std::clamp(count, 0, room)});
        std::copy(result.written.begin(), result.written.end(), want.begin() + first);
        for (const unsigned t : members) {
          tasks[t] = {in.data() + first, out.data() + first, count};
          want_returned[t] = result.returned;
        }
        first += room;
      }
      const wl::buffer<task> device_tasks(tasks);
      const wl::buffer<Result> returned(l.threads());
      run(blocks(1, l.block), at_level<task, Result, on_sequence<Call>>, l.kind,
          device_tasks.data(), returned.data(), on_sequence<Call>{});
      ASSERT_TRUE(same_elements(out.to_host(), want)) << l << ", round " << round;
      ASSERT_TRUE(same_elements(returned.to_host(), want_returned)) << l << ", round " << round;
    }
  }
}

/// Few different floats, so that there are many ties, and among them every special one.
template <class T>
std::vector<T> awkward_floats(size_t count, unsigned seed) {
  using bits = wl::detail::unsigned_of<sizeof(T)>;
  const auto draws = random_ints(count, -40, 40, seed);
  std::vector<T> values = random_bits<T>(count, seed);
  for (size_t i = 0; i < count; ++i) {
    const float special[] = {0.0F, -0.0F, INFINITY, -INFINITY};
    const auto sign = static_cast<bits>(bits{i % 2 == 0} << ((8 * sizeof(T)) - 1));
    if (draws[i] > 38) {  // A NaN with any sign and payload.
      const auto nan =
          wl::detail::from_bits<bits>(wl::convert<T>(INFINITY)) | sign | (1 + (i % 63));
      values[i] = wl::detail::from_bits<T>(static_cast<bits>(nan));
    } else if (draws[i] > 34) {
      values[i] = wl::convert<T>(special[draws[i] - 35]);
    } else if (draws[i] > 32) {  // Subnormal.
      values[i] = wl::detail::from_bits<T>(static_cast<bits>(sign | (1 + (i % 3))));
    } else if (draws[i] < 20) {
      values[i] = wl::convert<T>(static_cast<float>(draws[i]) / 4);
    }
  }
  return values;
}

/// The order of `maximum`, written without the library.
template <class T>
bool lower_on_host(const T& a, const T& b) {
  if constexpr (wl::detail::is_float<T>) {
    const auto x = wl::convert<double>(a);
    const auto y = wl::convert<double>(b);
    if (std::isnan(x) || std::isnan(y)) return !std::isnan(x);
    return x < y || (x == y && std::signbit(x) && !std::signbit(y));
  } else {
    return a < b;
  }
}

/// The positions of `keys` after a stable sort.
template <class T>
std::vector<int> stable_order(const std::vector<T>& keys, bool descending) {
  std::vector<int> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int i, int j) {
    if (lower_on_host(keys[i], keys[j])) return !descending;
    return lower_on_host(keys[j], keys[i]) ? descending : i < j;
  });
  return order;
}

/// An element of any size, aligned to one byte.
template <int Bytes>
struct bytes_of {
  unsigned char bytes[Bytes];
};
