#include "support/options.hpp"

#include <charconv>
#include <limits>
#include <stdexcept>

namespace bench {
namespace {

void apply(const std::string& argument, options& chosen) {
  const size_t equals = argument.find('=');
  const std::string name = equals == std::string::npos ? argument : argument.substr(0, equals + 1);
  const std::string value = argument.substr(name.size());
  if (name == "--filter=") {
    chosen.filter = value;
  } else if (name == "--sweeps") {
    chosen.sweeps = true;
  } else if (name == "--seed=") {
    chosen.seed = whole_number(value, 0);
  } else if (name == "--shape=") {
    chosen.shapes.push_back(value);
  } else if (name == "--gpu=") {
    chosen.gpu = whole_number(value, 0);
  } else if (name == "--list") {
    chosen.list = true;
  } else if (name == "--out=") {
    if (value.empty()) throw std::invalid_argument("it names no file");
    chosen.out = value;
  } else if (name == "--help") {
    chosen.help = true;
  } else {
    throw std::invalid_argument(std::string("no such option\n") + usage);
  }
}

}  // namespace

int whole_number(const std::string& text, int least) {
  int number = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  if (parsed.ec != std::errc{} || parsed.ptr != end || number < least) {
    throw std::invalid_argument("'" + text + "' is not a whole number from " +
                                std::to_string(least) + " to " +
                                std::to_string(std::numeric_limits<int>::max()));
  }
  return number;
}

options parse_options(const std::vector<std::string>& arguments) {
  options chosen;
  for (const std::string& argument : arguments) {
    try {
      apply(argument, chosen);
    } catch (const std::regex_error& e) {
      throw std::invalid_argument(argument + ": it is no regular expression: " + e.what());
    } catch (const std::invalid_argument& e) {
      throw std::invalid_argument(argument + ": " + e.what());
    }
  }
  return chosen;
}

}  // namespace bench
