#include <iostream>
#include <string>

#include "deadlock.cuh"

namespace wl = warpline;

int main() try {
  wl::require(wl::enable_checks(), "without WARPLINE_CHECKED this program would hang");
  const wl::buffer<float> in(size_t{3} * deadlock::tile::size);
  const wl::buffer<float> out(deadlock::tile::size);
  const auto source = wl::make_source<deadlock::tile>(in.data(), static_cast<int64_t>(in.size()));
  wl::launch(wl::config().shared<deadlock::ring>(), deadlock::kernel, source, out.data());
  try {
    wl::synchronize();
  } catch (const wl::error& report) {
    std::cout << report.what() << '\n';
    return std::string(report.what()).find("0 of 8 warps released the stage") != std::string::npos
               ? 0
               : 1;
  }
  return 1;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
