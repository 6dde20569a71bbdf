// Lesson 5: the same kernel, with as much of A as fits kept in L2 from one product to the next.
#pragma once

#include "4_roles.cuh"

namespace tutorial {

/// Keep it for as long as the products go on.
inline wl::l2_reservation keep_in_l2(const problem& p) {
  return wl::l2_reservation({{p.a, sizeof(float) * columns * p.rows}});
}

/// A window has no effect on TMA's loads, so this one asks for cp.async.
inline void lesson_5(const problem& p, const wl::l2_reservation& l2, cudaStream_t stream) {
  auto a = wl::make_source<tile, wl::via_cp_async>(p.a, p.rows, columns, columns);
  wl::launch(one_block_per_sm(stream).shared<ring>().l2_window(l2[0]), specialized<decltype(a)>, a,
             p);
}

}  // namespace tutorial
