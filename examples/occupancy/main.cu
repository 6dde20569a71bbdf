// Says how many blocks fit on an SM and why, for a GPU that need not be present.
#include <charconv>
#include <iostream>
#include <string>
#include <vector>

#include <warpline/host/known_devices.cuh>
#include <warpline/host/occupancy.cuh>

namespace wl = warpline;

namespace {

int number(const std::string& text) {
  int value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  wl::require(problem == std::errc{} && *end == 0 && value >= 0, '"', text,
              "\" is not a whole number of 0 or more");
  return value;
}

wl::block_resources block_from(const std::string* words) {
  return {number(words[0]), number(words[1]), size_t{1024} * number(words[2])};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 4 && words.size() != 7) {
    std::cerr << "usage: occupancy GPU THREADS REGISTERS SHARED_KB [THREADS REGISTERS SHARED_KB]\n"
                 "GPU is A100, H100, a MIG slice such as \"A100 3g\", an architecture such as "
                 "sm_86, or here.\n"
                 "The second three numbers describe a kernel to run beside the first.\n";
    return 2;
  }
  const auto report =
      wl::occupancy(words[0] == "here" ? wl::facts() : wl::facts(words[0]), block_from(&words[1]));
  std::cout << report;
  if (words.size() == 7) {
    const wl::block_resources other = block_from(&words[4]);
    const int beside = report.fit_beside(other);
    std::cout << "  blocks of " << other << " that fit beside them: " << beside << '\n';
  }
  return 0;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
