// Lesson 5: the same kernel, with as much of A as fits kept in L2 from one product to the next.
#pragma once

#include "4_roles.cuh"

namespace tutorial {

/// Keep it for as long as the products go on.
inline wl::l2_reservation keep_in_l2(const problem& p) {
  return wl::l2_reservation({{p.a, sizeof(float) * columns * p.rows}});
}

inline void lesson_5(const problem& p, const wl::l2_reservation& l2, cudaStream_t stream) {
  wl::launch(one_block_per_sm(stream).shared<ring>().l2_window(l2[0]), specialized, source_of(p),
             p);
}

}  // namespace tutorial
