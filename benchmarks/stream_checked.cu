// The streaming ring as a checked build.
#ifndef WARPLINE_CHECKED
#define WARPLINE_CHECKED
#endif

#include "support/stream_kernel.cuh"

bench::contender bench::checked_ring_contender(const wl::buffer<unsigned>& in, unsigned* out) {
  return ring_contender<4096, 8, 4>("warpline", in, 1, out);
}
