// Says how many blocks fit on an SM and why, for a GPU that need not be present.
#include <cctype>
#include <charconv>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include <warpline/host/known_devices.cuh>
#include <warpline/host/occupancy.cuh>

namespace wl = warpline;

namespace {

/// The whole number that `text` starts with, and what follows it.
std::pair<int, std::string> leading_number(const std::string& text) {
  int value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  wl::require(problem == std::errc{} && value >= 0, '"', text,
              "\" is not a whole number from 0 to 2147483647");
  return {value, end};
}

int number(const std::string& text) {
  const auto [value, rest] = leading_number(text);
  wl::require(rest.empty(), '"', text, "\" is not a whole number from 0 to 2147483647");
  return value;
}

/// No SM has 1,024 KiB, so a bare number from there on can only mean bytes.
size_t shared_bytes(const std::string& text) {
  auto [value, unit] = leading_number(text);
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (unit == "b" || (unit.empty() && value >= 1024)) return value;
  wl::require(unit.empty() || unit == "k" || unit == "kb" || unit == "kib", '"', text,
              "\" is not a size such as 48, 48KB or 49152B");
  return size_t{1024} * value;
}

wl::block_resources block_from(const std::string* words) {
  return {number(words[0]), number(words[1]), shared_bytes(words[2])};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 4 && words.size() != 7) {
    std::cerr
        << "usage: occupancy GPU THREADS REGISTERS SHARED [THREADS REGISTERS SHARED]\n"
           "GPU is A100, H100, H200, a MIG slice such as \"A100 3g\", an architecture such as "
           "sm_90a, or here.\n"
           "SHARED is a size such as 48KB or 49152B. A bare number is KB below 1024, and "
           "bytes from there on.\n"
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
