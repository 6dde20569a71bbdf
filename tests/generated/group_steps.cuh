// The steps that any group up to a block can take.
//
// They add only the synchronisation that the manual asks of a user, so that a missing one of the
// library's shows.
#pragma once

#include "generated/item_steps.cuh"

namespace steps {

using tile = wl::tile<unsigned, tile_words>;
using sheet = wl::tile<unsigned, tile_words / 4, 4>;
using paged_words = wl::on_device<wl::source<wl::tile<unsigned, 4, 4>>>;
using block_mutex = wl::mutex<wl::scope::block>;

/// The shared memory of one group, which all its primitives use one after another. It is that of
/// the group's first 8 threads, so groups of different kinds pass it on too. Each use ends in a
/// sync.
union home {
  struct {
    tile words;
    wl::barrier bar;
  } moved;
  wl::multistage<2, tile> loop;
  wl::multistage<2, sheet> sheets;
  wl::store_ring<2, tile> out;
  struct {
    block_mutex lock;
    wl::flag<wl::scope::block> ready;
    unsigned cell;
  } guarded;
};

constexpr unsigned homes = 48;

/// What a block works with. Each home has a tile of `words` too.
struct surroundings {
  home* shared;
  wl::scratch<affine>* scratch;
  shared_items* items;
  unsigned* words;
  int64_t first_word;  // Of this block.
  const wl::source<tile>* in;
  const wl::sink<tile>* out;
  const paged_words* pages;  // The same words, in rows of four.
};

template <class Group>
__device__ unsigned collective_step(const Group& g, step s, unsigned x, const surroundings& all,
                                    unsigned& counter) {
  const unsigned n = g.num_threads();
  const auto small = static_cast<float>(x % 1024);
  auto& scratch = *all.scratch;
  switch (s.what) {
    case op::sum:
      return wl::reduce(g, x, wl::plus{});
    case op::ordered:
      return wl::reduce(g, affine{x | 1, x}, compose{}).b;
    case op::scan:
      return wl::exclusive_scan(g, x, 0, wl::plus{});
    case op::broadcast:
      return wl::broadcast(g, x, s.salt % n);
    case op::float_sum:
      return static_cast<unsigned>(wl::reduce(g, small, wl::plus{}));
    case op::array_sum: {
      const auto sums = wl::reduce(g, cuda::std::array{small, static_cast<float>(x % 2), 1.0F},
                                   wl::elementwise(wl::plus{}));
      return static_cast<unsigned>(sums[0] + (3 * sums[1]) + (5 * sums[2]));
    }
    case op::arg_max:
      return wl::reduce(g, wl::indexed<float>{small, g.thread_rank()}, wl::arg_maximum{}).index;
    case op::some_in_scratch:
      return static_cast<unsigned>(wl::reduce(
          wl::first_n(g, 1 + (s.salt % n)), small, [](float a, float b) { return a + b; },
          scratch));
    case op::sum_in_scratch:
      return wl::reduce(g, x, wl::plus{}, scratch);
    case op::scan_in_scratch:
      return wl::inclusive_scan(g, affine{x | 1, x}, compose{}, scratch).b;
    case op::broadcast_in_scratch:
      return wl::broadcast(g, x, s.salt % n, scratch);
    case op::count:
      return wl::count(g, x % 2 == 1);
    case op::rank_among_true:
      return wl::rank_among_true(g, x % 2 == 1).value;
    default:
      if (g.thread_rank() == 0) counter = 0;
      return wl::atomic_reserve(g, &counter, x);
  }
}

template <class Group>
__device__ unsigned memory_step(const Group& g, step s, unsigned x, const surroundings& all,
                                unsigned place) {
  home& own = all.shared[place];
  const int64_t at = all.first_word + (place * tile_words);
  unsigned* const global = all.words + at;
  const unsigned next = (g.thread_rank() + 1) % tile_words;
  const auto write = [&](unsigned* to) {
    wl::for_each(g, tile_words, [&](unsigned i) { to[i] = word_of(s, place, i); });
  };
  const auto write_global = [&] {
    g.sync();  // The home's last group may have been a smaller one.
    write(global);
    g.sync();
  };
  unsigned result = 0;
  switch (s.what) {
    case op::copy:
      write_global();
      wl::copy_async(g, own.moved.words.data(), global, tile_words);
      wl::wait_copies(g);
      result = own.moved.words(next);
      break;
    case op::copy_on_barrier:
    case op::barrier:
      own.moved.bar.init(g);
      if (s.what == op::barrier) {
        write(own.moved.words.data());
      } else {
        write_global();
        wl::copy_async(g, own.moved.words.data(), global, tile_words, own.moved.bar);
      }
      own.moved.bar.arrive_and_wait();
      result = own.moved.words(next);
      own.moved.bar.destroy(g);
      return result;
    case op::store:
      g.sync();
      write(own.moved.words.data());
      wl::store_async(g, *all.out, at, own.moved.words);
      wl::wait_stores(g);
      result = global[next];
      break;
    case op::store_ring: {
      {
        auto writer = own.out.open(g);
        write(writer.acquire().data());
        writer.store(*all.out, at);
        write(writer.acquire().data());
        writer.add(*all.out, at);
      }
      result = global[next];
      break;
    }
    case op::multistage:
      g.sync();
      write(global);
      own.loop.run(
          g, 3, [&](auto& slot, int) { slot.load(*all.in, at); },
          [&](const tile& t, int) { result += t(next); });
      return result;
    case op::pages: {
      g.sync();
      write(global);
      const auto& pages = all.pages->get();
      own.sheets.run(
          g, 2,
          [&](auto& slot, int i) {
            if (i == 0) {
              slot.load(wl::rows<4>(0), pages, {at / 4, 0});
              slot.load(wl::rows<4>(4, 3), pages, {(at / 4) + 4, 0});
            } else {
              slot.gather([&](int r) { return global + (4 * r); });
            }
          },
          [&](const sheet& t, int) { result += t.data()[next]; });
      return result;
    }
    case op::mutex:
      if (g.thread_rank() == 0) own.guarded.cell = 0;
      own.guarded.lock.init(g);
      own.guarded.lock.with_lock([&] { own.guarded.cell += x; });
      {
        g.sync();
        const wl::lock_guard held(g, own.guarded.lock);
        result = own.guarded.cell;
      }
      break;
    default:
      own.guarded.ready.init(g);
      if (g.thread_rank() == g.num_threads() - 1) {
        own.guarded.cell = x;
        own.guarded.ready.publish(1);
      }
      own.guarded.ready.await(g, 1);
      result = own.guarded.cell;
  }
  g.sync();
  return result;
}

/// Each warp has a fragment whose rows r and r + 8 hold the values of lanes 4 r to 4 r + 3, each
/// twice.
template <class Group>
__device__ unsigned fragment_step(const Group& g, unsigned x, const surroundings& all,
                                  unsigned place) {
  constexpr int warps = wl::detail::group_traits<Group>::threads / 32;
  unsigned result = 0;
  if constexpr (warps > 0) {
    using fragment = wl::warp_fragment<16, 8>;
    const fragment f(cg::tiled_partition<32>(cg::this_thread_block()),
                     static_cast<float>(x % 1024));
    static_assert(sizeof(wl::row_scratch<fragment, warps>) <= warps * sizeof(home));
    auto& columns = reinterpret_cast<wl::column_scratch<fragment, warps>&>(all.shared[place]);
    auto& rows = reinterpret_cast<wl::row_scratch<fragment, warps>&>(all.shared[place]);
    const auto down = wl::reduce_columns(g, f, wl::plus{}, columns);
    const auto across = wl::reduce_rows(g, f, wl::maximum{}, rows);
    f.each([&](float, wl::cell at) {
      result += static_cast<unsigned>(down[at] + across[at.own_row]);
    });
    g.sync();
  }
  return result;
}

/// Not inlined, so that each group's code exists once.
template <class Group>
__device__ __noinline__ unsigned take_step(const Group& g, step s, const surroundings& all) {
  const unsigned x = value_of(s, threadIdx.x);
  const unsigned place = home_of(s.who, threadIdx.x, threadIdx.x - g.thread_rank());
  if (s.what <= op::reserve) return collective_step(g, s, x, all, all.shared[place].guarded.cell);
  if (s.what <= op::top_k) return item_step(g, s, x, *all.items);
  if (s.what == op::fragments) return fragment_step(g, x, all, place);
  return memory_step(g, s, x, all, place);
}

template <class Group>
__device__ unsigned take_lane_step(const Group& g, step s, const surroundings& all) {
  const unsigned x = value_of(s, threadIdx.x);
  if (s.what == op::shuffle) return wl::shuffle(g, x, x % g.num_threads());
  if (s.what == op::match) return wl::match(g, uint64_t{x % 4} << 31).num_threads();
  return take_step(g, s, all);
}

__device__ __noinline__ inline unsigned take_step_within_warp(step s, const surroundings& all) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  if (s.who == group::octet) return take_lane_step(cg::tiled_partition<8>(warp), s, all);
  if (s.who == group::warp) return take_lane_step(warp, s, all);
  return take_lane_step(cg::binary_partition(warp, is_picked(threadIdx.x)), s, all);
}

}  // namespace steps
