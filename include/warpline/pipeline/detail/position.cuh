// A place in a ring of stages.
//
// The producer and each consumer keep their own. In a ring of three stages:
//
//     count    0  1  2  3  4  5  6 ...
//     index    0  1  2  0  1  2  0
//     parity   0  0  0  1  1  1  0
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

struct position {
  unsigned index;
  unsigned parity;  // Of the current pass around the ring.
  unsigned count;   // Stages so far, modulo 2^32.

  template <int Stages>
  WARPLINE_DEVICE void advance() {
    ++count;
    if constexpr ((Stages & (Stages - 1)) == 0) {
      index = count % Stages;
      parity = count / Stages % 2;
    } else if (++index == Stages) {
      index = 0;
      parity ^= 1;
    }
  }
};

}  // namespace detail
WARPLINE_END
