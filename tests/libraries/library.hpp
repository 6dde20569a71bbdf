// What each test library offers, under the symbol `library_calls`.
#pragma once

#include <string>
#include <vector>

struct library {
  bool checked;
  bool (*enable_checks)();
  /// The sum of `values`, by a pipeline whose shared memory needs the opt-in.
  int (*sum)(const std::vector<int>& values);
  /// What the library's own `catch` gets for a bad argument, and for a kernel that hangs.
  std::string (*refusal)();
  std::string (*deadlock)();
};
