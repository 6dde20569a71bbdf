// Loads the given libraries into one process, in order, and then uses each.
#include <dlfcn.h>

#include <iostream>
#include <numeric>
#include <stdexcept>

#include "library.hpp"

namespace {

void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

void expect_in(const std::string& message, const std::string& piece) {
  expect(message.find(piece) != std::string::npos, '"' + piece + "\" is not in: " + message);
}

const library* load(const char* path, int scope) {
  void* handle = dlopen(path, RTLD_NOW | scope);
  void* entry = handle == nullptr ? nullptr : dlsym(handle, "library_calls");
  if (entry == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<const library* (*)()>(entry)();
}

void use_on_host(const std::vector<const library*>& libraries) {
  for (const library* each : libraries) {
    expect_in(each->refusal(), "keys");
    expect(each->checked || !each->enable_checks(), "a library armed another's checks");
  }
}

void use_on_gpu(const std::vector<const library*>& libraries) {
  for (const library* each : libraries)
    expect(each->enable_checks() == each->checked, "enable_checks gave the wrong answer");
  std::vector<int> values(100'003);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int>(i * 7919 % 201) - 90;
  for (int round = 0; round < 2; ++round) {
    for (const library* each : libraries) {
      values.push_back(1000);
      expect(each->sum(values) == std::reduce(values.begin(), values.end()), "a sum is wrong");
    }
  }
  // Last, because the trap ruins the context for all.
  for (const library* each : libraries) {
    if (each->checked) expect_in(each->deadlock(), "timed out after 2 s at library.cu:");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  expect(argc >= 5, "usage: load_libraries host|gpu local|global LIBRARY LIBRARY...");
  const int scope = std::string(argv[2]) == "global" ? RTLD_GLOBAL : RTLD_LOCAL;
  std::vector<const library*> libraries;
  for (int i = 3; i < argc; ++i) libraries.push_back(load(argv[i], scope));
  (std::string(argv[1]) == "gpu" ? use_on_gpu : use_on_host)(libraries);
  std::cout << libraries.size() << " libraries work\n";
  return 0;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
