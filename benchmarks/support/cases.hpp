// The cases that exist, and which of them a command line chooses.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace bench {

struct options;

using case_body = std::function<void()>;

struct named_case {
  std::string name;
  case_body body;
};

/// A source file has one of these, whose function calls `add` and `add_shapes`.
struct family {
  explicit family(void (*add_cases)()) noexcept;
};

/// Adds a case, named FAMILY/SIZE.
void add(const std::string& name, case_body body);

/// The sweep that a case belongs to, or "". A family with `_sweep` in its name is one. It runs only
/// with --sweeps, and is reported by its geometric mean and its worst case.
std::string sweep_of(const std::string& case_name);

/// Sizes, each 1 or more.
using shape = std::vector<int>;

/// Lets a user ask for --shape=`name`/SIZES, with as many sizes as `form` has, such as "MxNxK".
/// `make` must not use the GPU, and throws `std::invalid_argument` for sizes that it cannot take.
void add_shapes(const std::string& name, const std::string& form,
                std::function<case_body(const shape&)> make);

/// Such as "gemm_bf16/8x512x64".
std::string name_of(const std::string& family_name, const shape& sizes);

/// What a seeded sweep draws its shapes from.
int seed();

/// Calls every family's function. Once, before the calls below.
void collect_cases(int seed);

/// A line for each family that takes a shape.
std::string shape_forms();

/// Throws `std::invalid_argument` for a bad shape, or if no case is left.
std::vector<named_case> choose_cases(const options& chosen);

}  // namespace bench
