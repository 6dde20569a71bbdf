// Runs one collective over every kind of group up to a block, and tells the host who was with whom.
#pragma once

#include <cmath>
#include <map>

#include "support/test.cuh"

enum class level : unsigned char { tile4, warp, tile64, coalesced, team, block };

struct layout {
  level kind;
  dim3 block;

  unsigned threads() const { return block.x * block.y * block.z; }

  /// The block ranks of each group's members, in order.
  std::map<unsigned, std::vector<unsigned>> groups() const {
    std::map<unsigned, std::vector<unsigned>> members;
    for (unsigned t = 0; t < threads(); ++t) {
      const unsigned team = (t >= 32 ? 1 : 0) + (t >= 96 ? 1 : 0);
      const unsigned ids[] = {t / 4, t / 32, t / 64, (t / 32 * 2) + (mix(t) % 3 == 0 ? 1 : 0),
                              team,  0};
      members[ids[static_cast<int>(kind)]].push_back(t);
    }
    return members;
  }

  friend std::ostream& operator<<(std::ostream& out, const layout& l) {
    return out << "level " << static_cast<int>(l.kind) << ", " << l.threads() << " threads";
  }
};

inline std::vector<layout> layouts() {
  // Racecheck cannot follow the barrier of a CG tile that is wider than a warp.
  if (light())
    return {{level::tile4, 64},
            {level::coalesced, 64},
            {level::team, 448},
            {level::block, 45},
            {level::block, 288}};
  std::vector<layout> all = {{level::tile4, 64},
                             {level::warp, 96},
                             {level::tile64, 192},
                             {level::coalesced, 128},
                             {level::team, 448}};
  for (const dim3 block :
       {dim3(1), dim3(3), dim3(34), dim3(11), dim3(32), dim3(96), dim3(129), dim3(180),
        dim3(16, 16), dim3(5, 7, 3), dim3(288), dim3(1023), dim3(1024)}) {
    all.push_back({level::block, block});
  }
  return all;
}

template <class In, class Out, class Call>
__global__ void __launch_bounds__(1024) at_level(level kind, const In* in, Out* out, Call call) {
#if __CUDA_ARCH__ >= 800 || defined(__clang__)
  const auto block = cg::this_thread_block();
#else
  __shared__ cg::block_tile_memory<1024> memory;
  const auto block = cg::this_thread_block(memory);
#endif
  const unsigned t = block.thread_rank();
  const auto body = [&](const auto& group) { out[t] = call(group, in[t]); };
  if (kind == level::tile4) body(cg::tiled_partition<4>(block));
  if (kind == level::warp) body(cg::tiled_partition<32>(block));
  if (kind == level::tile64) body(cg::tiled_partition<64>(block));
  if (kind == level::coalesced)
    body(cg::binary_partition(cg::tiled_partition<32>(block), mix(t) % 3 == 0));
  if (kind == level::team) wl::partition<1, 2, 11>::run(body);
  if (kind == level::block) body(block);
}

/// Any NaN equals any NaN, but -0 differs from +0.
template <class T>
bool same_value(const T& a, const T& b) {
  if constexpr (wl::detail::is_float<T>) {
    if (std::isnan(wl::convert<double>(a)) && std::isnan(wl::convert<double>(b))) return true;
  }
  return same_bits(a, b);
}

template <class T, class Index>
bool same_value(const wl::indexed<T, Index>& a, const wl::indexed<T, Index>& b) {
  return same_value(a.value, b.value) && a.index == b.index;
}

/// Checks `call(group, x)` on the device against `expected(values of the group, rank)` on the host.
template <class In, class Call, class Expected>
void expect_at_every_level(const std::vector<In>& in, Call call, Expected expected) {
  using Out = decltype(expected(in, 0));
  const wl::buffer<In> device_in(in);
  for (const layout& l : layouts()) {
    const wl::buffer<Out> device_out(random_bits<Out>(l.threads(), 9));
    run(blocks(1, l.block), at_level<In, Out, Call>, l.kind, device_in.data(), device_out.data(),
        call);
    const std::vector<Out> out = device_out.to_host();
    for (const auto& [id, members] : l.groups()) {
      std::vector<In> values;
      for (const unsigned t : members) values.push_back(in[t]);
      for (size_t rank = 0; rank < members.size(); ++rank) {
        ASSERT_TRUE(same_value(out[members[rank]], expected(values, rank)))
            << l << ", group " << id << ", rank " << rank;
      }
    }
  }
}

/// x -> a x + b. Composition is associative but not commutative, so it shows any reordering.
struct affine {
  unsigned a;
  unsigned b;
};

struct compose {
  __host__ __device__ affine operator()(affine f, affine g) const {
    return {f.a * g.a, (f.b * g.a) + g.b};
  }
};

inline std::vector<affine> random_affines(size_t count) {
  auto maps = random_bits<affine>(count, 5);
  for (affine& f : maps) f.a |= 1;  // Even factors would soon wipe out the earlier maps.
  return maps;
}

/// The first `count` values, combined from the left. There is at least one.
template <class T, class Op>
T fold(const std::vector<T>& values, size_t count, Op op) {
  T total = values[0];
  for (size_t i = 1; i < std::min(count, values.size()); ++i)
    total = static_cast<T>(op(total, values[i]));
  return total;
}

template <class Op>
struct call_reduce {
  Op op;
  template <class Group, class T>
  __device__ T operator()(const Group& group, const T& x) const {
    return wl::reduce(group, x, op);
  }
};

template <class T, class Op, class Reference>
void expect_reduction(const std::vector<T>& in, Op op, Reference reference) {
  expect_at_every_level(in, call_reduce<Op>{op}, [&](const std::vector<T>& values, size_t) {
    return fold(values, values.size(), reference);
  });
}
