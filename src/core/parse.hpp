// Parses the values of settings as people type them. A parser's error gives only the cause, and its
// caller adds the setting's name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace cbx::impl {

// Strips blanks, line ends and matching quotes from both ends.
std::string_view trimmed(std::string_view text);
std::string lowered(std::string_view text);

// A user's text, made safe and short enough for one line of a message.
std::string shown(std::string_view text);

// Reads a size such as 32768, 32K, 32 kb, 32KiB, 0x8000, 32,768 or 0.5M. Every unit is a power of
// 1,024.
std::uint64_t parse_size(std::string_view text, std::uint64_t least, std::uint64_t most);
std::string format_size(std::uint64_t bytes);

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);
double parse_positive(std::string_view text);
bool parse_switch(std::string_view text);
// Returns "on", "off" or a path. A path ends in .json or has a slash, so that a misspelt switch
// does not become a file.
std::string parse_switch_or_file(std::string_view text);

// Returns the index of the word that `text` is. An entry may list other spellings after the first:
// "warning|warn".
std::size_t parse_choice(std::string_view text, std::initializer_list<std::string_view> words);

// CPUs are numbered below this.
inline constexpr int most_cpus = 8192;

// Reads a list as taskset and /sys write it, such as "0-3,8" or "0-30:2", where 2 is a stride.
// Returns the CPUs in rising order, each once.
std::vector<int> parse_cpu_list(std::string_view text);
// The reverse, for CPUs in rising order.
std::string format_cpu_list(const std::vector<int>& cpus);

// How many insertions, deletions, substitutions and swaps of neighbours turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace cbx::impl
