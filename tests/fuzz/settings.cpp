// Any environment gives clean values or one-line warnings, and a clean value means what was typed.
#include <algorithm>
#include <string>
#include <vector>

#include "core/settings_store.hpp"
#include "fuzz.hpp"

namespace {

using namespace cbx::impl;
using cbx::fuzz::expect;

// One variable a line. A line that starts with a letter from a to z gets that setting's name in its
// place, which spares the fuzzer from finding the names.
std::vector<std::string> variables_in(std::string_view input) {
  std::vector<std::string> variables;
  while (!input.empty() && variables.size() < 8) {
    std::string line(input.substr(0, input.find_first_of(std::string_view("\n\0", 2))));
    input.remove_prefix(std::min(input.size(), line.size() + 1));
    const auto index = static_cast<size_t>(line[0] - 'a');
    if (index < settings_table().size()) {
      line.replace(0, 1, settings_table()[index].name);
    }
    variables.push_back(std::move(line));
  }
  return variables;
}

void check_warning(const std::string& warning) {
  expect(warning.size() < 1000, "a warning is short");
  expect(std::none_of(warning.begin(), warning.end(),
                      [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }),
         "a warning has no control characters");
}

void check_bounds(const config& values) {
  const costs& cost = values.cost;
  for (const double each : {cost.copy, cost.copy_next, cost.batch, cost.batch_next,
                            cost.device_next, cost.launch, cost.link, cost.kernel_link}) {
    expect(each > 0 && each < 1e300, "costs are positive and finite");
  }
  expect(values.threads >= automatic_threads && values.kernel_blocks <= 256, "counts are in range");
}

void check_clean_values(const settings_store& store) {
  for (const setting& entry : settings_table()) {
    const std::string name = std::string(entry.name) + (entry.per_device ? "_DEV_1" : "");
    const settings_store::value found = store.get(name);
    if (found.origin != CBX_ORIGIN_DEFAULT) {
      settings_store again;
      again.set(name, found.text);
      expect(again.get(name).text == found.text, "a clean value reads back as itself");
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  settings_store store;
  for (const std::string& variable : variables_in({reinterpret_cast<const char*>(data), size})) {
    const char* const environment[] = {variable.c_str(), nullptr};
    const settings_store before = store;
    const std::vector<std::string> warnings = store.read_environment(environment);
    expect(warnings.size() <= 1, "a variable gives at most one warning");
    if (!warnings.empty()) {
      check_warning(warnings.front());
      for (const setting& entry : settings_table()) {
        expect(store.get(entry.name).text == before.get(entry.name).text,
               "a bad variable changes nothing");
      }
    }
  }
  check_bounds(store.resolve(1));
  check_clean_values(store);
  return 0;
}
