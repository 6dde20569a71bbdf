// Runs a faulty kernel in a process of its own, because a trap ruins the context.
#pragma once

#include <unistd.h>

#include <iostream>

#include "support/test.cuh"

/// Marks the line that the report has to name. `line` points to host memory.
#define BLAMED (*line = __LINE__, __threadfence_system())

template <class Launch>
[[noreturn]] void provoke(Launch launch, const std::string& file) {
  int* line = nullptr;
  wl::check(cudaMallocHost(&line, sizeof(int)));
  *line = 0;
  wl::enable_checks(std::chrono::milliseconds(200));
  alarm(60);  // Only against a hang.
  try {
    launch(line);
    wl::synchronize();
  } catch (const wl::error& report) {
    std::cerr << report.what() << '\n';
    const std::string place = file.substr(file.rfind('/') + 1) + ':' + std::to_string(*line) + '\n';
    _exit(*line == 0 || std::string(report.what()).find(place) != std::string::npos ? 0 : 2);
  }
  _exit(1);
}

/// `launch(line)` must end in a report that matches `pattern` and names the blamed line of `file`.
template <class Launch>
void expect_report(Launch launch, const char* pattern, const char* file = __builtin_FILE()) {
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  EXPECT_EXIT(provoke(launch, file), testing::ExitedWithCode(0), pattern);
}

inline auto launching(const wl::config& how, void (*kernel)(int*)) {
  return [=](int* line) { wl::launch(how, kernel, line); };
}

/// The parent of such processes needs no context of its own.
class Mistake : public testing::Test {
 protected:
  void SetUp() override { require_gpu(); }
};
