#include "core/parse.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "core/error.hpp"

namespace cbx::impl {
namespace {

using namespace std::string_view_literals;

// The last three come from pasted text: two no-break spaces and a byte-order mark.
constexpr std::array blanks{" "sv,        "\t"sv,           "\r"sv,          "\n"sv,
                            "\xC2\xA0"sv, "\xE2\x80\xAF"sv, "\xEF\xBB\xBF"sv};
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> quotes{
    {{"\"", "\""}, {"'", "'"}, {"\xE2\x80\x9C", "\xE2\x80\x9D"}, {"\xE2\x80\x98", "\xE2\x80\x99"}}};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::size_t leading_digits(std::string_view text) {
  return static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_digit) -
                                  text.begin());
}

std::uint64_t whole_number(std::string_view digits, int base) {
  std::uint64_t value = 0;
  const char* const end = digits.data() + digits.size();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): `end` bounds it
  const auto [stop, problem] = std::from_chars(digits.data(), end, value, base);
  if (problem == std::errc::result_out_of_range) {
    refuse("it is too large");
  }
  if (problem != std::errc{} || stop != end) {
    refuse("it is not a number");
  }
  return value;
}

struct number {
  std::uint64_t whole = 0;
  std::string_view fraction;
  std::string_view unit;
  bool has_comma = false;
};

number split_number(std::string_view text) {
  if (text.starts_with('-')) {
    refuse("it is negative");
  }
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  number result;
  if (text.starts_with("0x")) {
    result.whole = whole_number(text.substr(2), 16);
    return result;
  }
  std::string digits(text.substr(0, leading_digits(text)));
  text.remove_prefix(digits.size());
  while (!digits.empty() && !text.empty() && ",_' "sv.find(text[0]) != std::string_view::npos &&
         leading_digits(text.substr(1)) == 3) {
    result.has_comma = result.has_comma || text[0] == ',';
    digits += text.substr(1, 3);
    text.remove_prefix(4);
  }
  if (text.starts_with('.')) {
    result.fraction = text.substr(1, leading_digits(text.substr(1)));
    text.remove_prefix(1 + result.fraction.size());
  }
  result.whole = digits.empty() && !result.fraction.empty() ? 0 : whole_number(digits, 10);
  result.unit = trimmed(text);
  // 1.024 and 1,024K mean different things in different countries.
  if ((result.fraction.size() == 3 && result.unit.empty()) ||
      (result.has_comma && !result.unit.empty())) {
    refuse("its separator is ambiguous; write the digits alone");
  }
  return result;
}

std::uint64_t unit_size(std::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "byte" || unit == "bytes") {
    return 1;
  }
  const std::size_t power = "kmgt"sv.find(unit[0]);
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos ||
      !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) {
    refuse("{} is not a unit; use K, M or G", shown(unit));
  }
  return std::uint64_t{1} << (10 * (power + 1));
}

std::uint64_t scaled(const number& parts, std::uint64_t unit) {
  const std::string_view fraction =
      parts.fraction.substr(0, parts.fraction.find_last_not_of('0') + 1);
  if (unit == 1 && !fraction.empty()) {
    refuse("it is not a whole number");
  }
  std::uint64_t extra = 0;  // rounded down
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    extra = (extra + static_cast<std::uint64_t>(*digit - '0') * unit) / 10;
  }
  if (parts.whole > (UINT64_MAX - extra) / unit) {
    refuse("it is too large");
  }
  return parts.whole * unit + extra;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      text.remove_prefix(text.starts_with(blank) ? blank.size() : 0);
      text.remove_suffix(text.ends_with(blank) ? blank.size() : 0);
    }
    for (const auto& [open, close] : quotes) {
      if (text.size() >= 2 * open.size() && text.starts_with(open) && text.ends_with(close)) {
        text = text.substr(open.size(), text.size() - 2 * open.size());
      }
    }
  }
  return text;
}

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return result;
}

std::string shown(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string result = "\"";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    result += byte < 0x20 || byte >= 0x7f ? formatted("\\x{:02x}", byte) : std::string(1, c);
  }
  return result + (text.size() > longest ? "...\"" : "\"");
}

std::uint64_t parse_size(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const std::string clean = lowered(trimmed(text));
  const number parts = split_number(clean);
  const std::uint64_t bytes = scaled(parts, unit_size(parts.unit));
  if (bytes < least || bytes > most) {
    refuse("it must be from {} to {}", format_size(least), format_size(most));
  }
  return bytes;
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array units{"", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < units.size(); ++unit) {
    bytes /= 1024;
  }
  return formatted("{}{}", bytes, units[unit]);
}

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const std::string clean = lowered(trimmed(text));
  const number parts = split_number(clean);
  if (!parts.unit.empty()) {
    refuse("it is not a number");
  }
  const std::uint64_t count = scaled(parts, 1);
  if (count < least || count > most) {
    refuse("it must be from {} to {}", least, most);
  }
  return count;
}

double parse_positive(std::string_view text) {
  text = trimmed(text);
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  double value = 0;
  const char* const end = text.data() + text.size();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): `end` bounds it
  const auto [stop, problem] = std::from_chars(text.data(), end, value);
  if (problem != std::errc{} || stop != end || !(value >= 1e-3 && value <= 1e6)) {
    refuse("{} is not a number from 0.001 to 1000000", shown(text));
  }
  return value;
}

bool parse_switch(std::string_view text) {
  return parse_choice(text,
                      {"off|0|false|no|n|disable|disabled", "on|1|true|yes|y|enable|enabled"}) == 1;
}

std::string parse_switch_or_file(std::string_view text) {
  text = trimmed(text);
  if (lowered(text).ends_with(".json") || text.find('/') != std::string_view::npos) {
    return std::string(text);
  }
  try {
    return parse_switch(text) ? "on" : "off";
  } catch (const error&) {
    refuse("it must be on, off, or a file whose name ends in .json or has a slash");
  }
}

std::size_t parse_choice(std::string_view text, std::initializer_list<std::string_view> words) {
  const std::string clean = lowered(trimmed(text));
  std::string listed;
  std::size_t index = 0;
  for (const std::string_view spellings : words) {
    for (std::size_t at = 0; at < spellings.size();) {
      const std::string_view spelling = spellings.substr(at, spellings.find('|', at) - at);
      if (spelling == clean) {
        return index;
      }
      at += spelling.size() + 1;
    }
    listed += index++ == 0 ? "" : ", ";
    listed += spellings.substr(0, spellings.find('|'));
  }
  refuse("it must be one of {}", listed);
}

std::vector<int> parse_cpu_list(std::string_view text) {
  const auto take_number = [&] {
    text = trimmed(text);
    const std::size_t digits = leading_digits(text);
    if (digits == 0) {
      refuse("it is not a list of CPUs such as 0-3,8");
    }
    const std::uint64_t value = whole_number(text.substr(0, digits), 10);
    if (value >= most_cpus) {
      refuse("its numbers must be below {}", most_cpus);
    }
    text = trimmed(text.substr(digits));
    return static_cast<int>(value);
  };
  const auto take = [&](char mark) {
    const bool found = text.starts_with(mark);
    text.remove_prefix(found ? 1 : 0);
    return found;
  };
  std::set<int> cpus;
  for (text = trimmed(text); !text.empty(); take(',')) {
    const int first = take_number();
    const bool is_range = take('-');
    const int last = is_range ? take_number() : first;
    const int stride = is_range && take(':') ? take_number() : 1;
    if (last < first || stride == 0) {
      refuse("the range from {} to {} must rise", first, last);
    }
    for (int cpu = first; cpu <= last; cpu += stride) {
      cpus.insert(cpu);
    }
  }
  return {cpus.begin(), cpus.end()};
}

std::string format_cpu_list(const std::vector<int>& cpus) {
  std::string text;
  for (std::size_t first = 0; first < cpus.size();) {
    const int stride = first + 1 < cpus.size() ? cpus[first + 1] - cpus[first] : 1;
    std::size_t last = first;
    while (last + 1 < cpus.size() && cpus[last + 1] - cpus[last] == stride) {
      ++last;
    }
    // Two or three CPUs with gaps between them read better one by one.
    last = stride == 1 || last - first >= 3 ? last : first;
    text += formatted("{}{}", text.empty() ? "" : ",", cpus[first]);
    if (last != first) {
      text += formatted("-{}{}", cpus[last], stride != 1 ? formatted(":{}", stride) : "");
    }
    first = last + 1;
  }
  return text;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  // `cost[i][j]` turns the first i letters of `a` into the first j of `b`.
  std::vector cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), std::size_t{0});
  for (std::size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

}  // namespace cbx::impl
