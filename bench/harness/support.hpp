// Small helpers that all of the benchmark uses: text, sizes, errors, the clock and threads.
#pragma once

#include <cbx/cbx.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace bench {

constexpr size_t kib = size_t{1} << 10;
constexpr size_t mib = size_t{1} << 20;
constexpr size_t gib = size_t{1} << 30;

// printf into a string.
[[gnu::format(printf, 1, 2)]] std::string text(const char* format, ...);

// "64 B", "4093 B", "4 KiB": in the largest unit that divides the size.
std::string size_text(size_t bytes);

// Reads "4096", "4K", "4 kb" or "4KiB". Throws on anything else.
size_t parse_size(const std::string& words);

std::vector<std::string> split(const std::string& words, const char* separators);

// The word's place among the choices. Throws, naming them, if it is none of them.
uint32_t index_of(const std::string& word, const std::vector<std::string>& choices);

// Throw on a failure, with the library's own words.
void require(cbx_status status);
void require(cudaError_t status);

double now_us();

double median(std::vector<double> samples);

// Calls body(begin, end) over [0, count), on several threads if it touches enough `bytes` to gain.
void parallel_for(size_t count, size_t bytes, const std::function<void(size_t, size_t)>& body);

// The CPUs that this process may use.
unsigned usable_cpus();

// A setting's present value.
std::string setting_value(const char* name);

}  // namespace bench
