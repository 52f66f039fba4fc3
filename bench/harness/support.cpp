#include "harness/support.hpp"

#include <sched.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <vector>

namespace bench {

std::string text(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = std::vsnprintf(nullptr, 0, format, arguments);
  va_end(arguments);
  std::string out(static_cast<size_t>(std::max(length, 0)), '\0');
  va_start(arguments, format);
  std::vsnprintf(out.data(), out.size() + 1, format, arguments);
  va_end(arguments);
  return out;
}

std::string size_text(size_t bytes) {
  const char* unit = "B";
  for (const char* larger : {"KiB", "MiB", "GiB"}) {
    if (bytes == 0 || bytes % kib != 0) {
      break;
    }
    bytes /= kib;
    unit = larger;
  }
  return text("%zu %s", bytes, unit);
}

std::vector<std::string> split(const std::string& words, const char* separators) {
  std::vector<std::string> parts;
  for (size_t end = 0, begin = 0;
       (begin = words.find_first_not_of(separators, end)) != words.npos;) {
    end = words.find_first_of(separators, begin);
    parts.push_back(words.substr(begin, end - begin));
  }
  return parts;
}

uint32_t index_of(const std::string& word, const std::vector<std::string>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), word);
  if (found == choices.end()) {
    std::string listed;
    for (const std::string& choice : choices) {
      listed += (listed.empty() ? "" : ", ") + choice;
    }
    throw std::invalid_argument("'" + word + "' is not one of " + listed);
  }
  return static_cast<uint32_t>(found - choices.begin());
}

size_t parse_size(const std::string& words) {
  std::string plain;
  for (const char letter : words) {
    if (letter != ' ') {
      plain += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  size_t number = 0;
  const auto [rest, error] = std::from_chars(plain.data(), plain.data() + plain.size(), number);
  const std::string unit = rest;
  size_t scale = 1;
  for (const std::string prefix : {"", "k", "m", "g"}) {
    const bool named = unit == prefix || unit == prefix + "b" || unit == prefix + "ib";
    if (named && error == std::errc{} && number <= SIZE_MAX / scale) {
      return number * scale;
    }
    scale *= kib;
  }
  throw std::invalid_argument("'" + words + "' is not a size such as 100, 4K or 2MiB");
}

void require(cbx_status status) {
  if (status != CBX_OK) {
    throw std::runtime_error(cbx_last_error());
  }
}

void require(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(text("CUDA runtime: %s", cudaGetErrorString(status)));
  }
}

double now_us() {
  const auto since_start = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(since_start).count();
}

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples.at(samples.size() / 2);
}

unsigned usable_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return std::max(std::thread::hardware_concurrency(), 1U);
  }
  return static_cast<unsigned>(CPU_COUNT(&allowed));
}

void parallel_for(size_t count, size_t bytes, const std::function<void(size_t, size_t)>& body) {
  const size_t parts = std::clamp<size_t>(bytes / (4 * mib), 1, std::min(usable_cpus(), 16U));
  std::vector<std::jthread> threads;
  for (size_t part = 1; part < parts; ++part) {
    threads.emplace_back(body, count * part / parts, count * (part + 1) / parts);
  }
  body(0, count / parts);
}

std::string setting_value(const char* name) {
  cbx_setting setting{};
  setting.struct_size = sizeof setting;
  require(cbx_setting_get(name, &setting));
  return setting.value;
}

}  // namespace bench
