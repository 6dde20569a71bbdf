// The command line of the suite.
#pragma once

#include <regex>
#include <string>
#include <vector>

namespace bench {

inline constexpr const char* usage =
    "usage: warpline_benchmarks [OPTION]...\n"
    "  --filter=REGEX        only the cases whose names match\n"
    "  --sweeps              the sweeps, in place of the default cases\n"
    "  --seed=N              draw other shapes for the seeded sweeps (default 1)\n"
    "  --shape=FAMILY/SIZES  your own shape, such as gemm_bf16/100x4096x512; may be repeated\n"
    "  --gpu=N               the GPU to run on, as CUDA numbers them (default 0)\n"
    "  --list                print the names of the chosen cases, and run nothing\n"
    "  --out=FILE.json       where the results go (default results.json)\n"
    "  --help                print this, and the families that take a shape\n";

struct options {
  std::regex filter{""};
  bool sweeps = false;
  int seed = 1;
  std::vector<std::string> shapes;
  int gpu = 0;
  bool list = false;
  std::string out = "results.json";
  bool help = false;
};

/// Throws `std::invalid_argument` with the argument that is wrong, and why.
options parse_options(const std::vector<std::string>& arguments);

/// `text` as an int of `least` or more. Throws `std::invalid_argument` if it is none.
int whole_number(const std::string& text, int least);

}  // namespace bench
