// Built without exceptions, a refused argument prints its message and aborts.
#include <csignal>
#include <cstdlib>

#include <warpline/warpline.cuh>

int main() {  // NOLINT(bugprone-exception-escape)
  std::signal(SIGABRT, [](int) { std::_Exit(0); });
  warpline::config().carve_out(101);
  return 1;
}
