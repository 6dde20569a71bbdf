// Compiles a file to machine code with NVRTC, and lists its kernels. A warning is a failure.
#include <nvrtc.h>

#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace {

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw std::runtime_error(nvrtcGetErrorString(result));
}

template <class GetSize, class Get>
std::string output_of(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, 0);
  check(get(program, bytes.data()));
  return bytes;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("usage: compile_with_nvrtc FILE [OPTION...]");
  std::ostringstream source;
  if (!(source << std::ifstream(argv[1]).rdbuf())) throw std::runtime_error("cannot read the file");

  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.str().c_str(), argv[1], 0, nullptr, nullptr));
  const nvrtcResult result = nvrtcCompileProgram(program, argc - 2, argv + 2);
  const std::string log = output_of(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  if (log.size() > 1) throw std::runtime_error(log);
  check(result);
  if (output_of(program, nvrtcGetCUBINSize, nvrtcGetCUBIN).empty())
    throw std::runtime_error("there is no machine code");

  std::istringstream ptx(output_of(program, nvrtcGetPTXSize, nvrtcGetPTX));
  std::cout << "kernels: ";
  for (std::string word; ptx >> word;) {
    if (word == ".entry" && ptx >> word) std::cout << word.substr(0, word.find('(')) << ' ';
  }
  std::cout << '\n';
  check(nvrtcDestroyProgram(&program));
  return 0;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
