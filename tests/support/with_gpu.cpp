// Runs the given program if there is a GPU, and otherwise tells CTest to skip or fail it.
#include <unistd.h>

#include <cstdio>

#include "support/gpu_presence.hpp"

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  if (argc < 2) return 2;
  if (!has_gpu()) {
    std::puts(gpu_required() ? "no GPU, and WARPLINE_REQUIRE_GPU is set" : "no GPU");
    return gpu_required() ? 1 : skipped;
  }
  execv(argv[1], argv + 1);
  std::perror(argv[1]);
  return 1;
}
