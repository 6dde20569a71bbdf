#include "support/cases.hpp"

#include <map>
#include <set>
#include <stdexcept>

#include "support/options.hpp"

namespace bench {
namespace {

struct shape_family {
  std::string form;
  std::function<case_body(const shape&)> make;
};

struct catalogue {
  std::vector<void (*)()> families;
  std::vector<named_case> cases;
  std::map<std::string, shape_family> shapes;
  int seed = 0;

  static catalogue& get() {
    static catalogue only;
    return only;
  }
};

std::vector<std::string> split_at_x(const std::string& text) {
  std::vector<std::string> pieces(1);
  for (const char c : text) {
    if (c == 'x') {
      pieces.emplace_back();
    } else {
      pieces.back() += c;
    }
  }
  return pieces;
}

named_case own_case(const std::string& wanted) try {
  const size_t slash = wanted.find('/');
  const auto found = catalogue::get().shapes.find(wanted.substr(0, slash));
  if (found == catalogue::get().shapes.end())
    throw std::invalid_argument("no such family takes a shape. These do:\n" + shape_forms());
  const auto& [name, entry] = *found;
  const std::vector<std::string> pieces = split_at_x(wanted.substr(slash + 1));
  if (slash == std::string::npos || pieces.size() != split_at_x(entry.form).size())
    throw std::invalid_argument("the form is " + name + '/' + entry.form);
  shape sizes;
  for (const std::string& piece : pieces) sizes.push_back(whole_number(piece, 1));
  return {name_of(name, sizes), entry.make(sizes)};
} catch (const std::invalid_argument& e) {
  throw std::invalid_argument("--shape=" + wanted + ": " + e.what());
}

}  // namespace

family::family(void (*add_cases)()) noexcept { catalogue::get().families.push_back(add_cases); }

void add(const std::string& name, case_body body) {
  catalogue::get().cases.push_back({name, std::move(body)});
}

std::string sweep_of(const std::string& case_name) {
  const std::string name = case_name.substr(0, case_name.find('/'));
  return name.find("_sweep") != std::string::npos ? name : "";
}

void add_shapes(const std::string& name, const std::string& form,
                std::function<case_body(const shape&)> make) {
  catalogue::get().shapes[name] = {form, std::move(make)};
}

std::string name_of(const std::string& family_name, const shape& sizes) {
  std::string name = family_name;
  for (size_t i = 0; i < sizes.size(); ++i) name += (i == 0 ? '/' : 'x') + std::to_string(sizes[i]);
  return name;
}

int seed() { return catalogue::get().seed; }

void collect_cases(int seed) {
  catalogue::get().seed = seed;
  for (const auto add_cases : catalogue::get().families) add_cases();
}

std::string shape_forms() {
  std::string lines;
  for (const auto& [name, entry] : catalogue::get().shapes)
    lines.append("  ").append(name).append("/").append(entry.form).append("\n");
  return lines;
}

std::vector<named_case> choose_cases(const options& chosen) {
  std::vector<named_case> offered;
  offered.reserve(chosen.shapes.size());
  for (const std::string& wanted : chosen.shapes) offered.push_back(own_case(wanted));
  const bool by_default = !chosen.sweeps && chosen.shapes.empty();
  for (const named_case& c : catalogue::get().cases) {
    if (sweep_of(c.name).empty() ? by_default : chosen.sweeps) offered.push_back(c);
  }

  std::vector<named_case> cases;
  std::set<std::string> names;  // A shape may be given twice, or drawn twice.
  for (const named_case& c : offered) {
    if (std::regex_search(c.name, chosen.filter) && names.insert(c.name).second) cases.push_back(c);
  }
  if (cases.empty()) {
    throw std::invalid_argument(std::string("no case matches the filter; --list names them") +
                                (by_default ? ", and a sweep needs --sweeps" : ""));
  }
  return cases;
}

}  // namespace bench
