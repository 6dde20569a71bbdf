// What a checked build's device code leaves for the host.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

/// One finding, as the host reads it. Each `{}` in `text` stands for the next value.
struct check_entry {
  char file[128];
  char role[16];
  char text[224];
  int64_t values[5];
  unsigned block[3];
  unsigned thread;
  int line;
  int written;
};

/// A deadlock has several sides, so there is room for several findings.
inline constexpr int check_entries = 8;

}  // namespace detail
WARPLINE_END
