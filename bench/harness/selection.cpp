#include "harness/selection.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <stdexcept>

#include "harness/copy_row.hpp"

namespace bench {
namespace {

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

// "4K" or "8-256K".
void read_sizes(const std::string& words, shape& form) {
  const size_t dash = words.find('-');
  form.smallest = dash == words.npos ? 0 : parse_size(words.substr(0, dash));
  form.size = parse_size(dash == words.npos ? words : words.substr(dash + 1));
  if (form.count == 0 || form.size == 0 || form.smallest > form.size ||
      (dash != words.npos && form.smallest == 0) || form.size > 1024 * gib / form.count) {
    throw std::invalid_argument("a list needs from 1 byte to 1 TiB, and a range its low end first");
  }
}

// "up-pinned,down-pinned 16,256 4K cold promised": a row for each combination.
void add_own_rows(const std::string& description, std::vector<chosen_row>& rows) {
  const std::vector<std::string> words = split(description, " ");
  if (words.size() < 3) {
    throw std::invalid_argument("--copy '" + description +
                                "' needs a direction, a count and a size: 'up-pinned 1000 4K'");
  }
  shape form{};
  std::vector<call> calls{plain_call};
  for (size_t index = 3; index < words.size(); ++index) {
    const std::string& word = words[index];
    index_of(word, {"cold", "odd", "separate", "promised", "legacy"});
    form.cold |= word == "cold";
    form.odd |= word == "odd";
    form.separate |= word == "separate";
    if (word == "promised" || word == "legacy") {
      calls.push_back(word == "promised" ? promised_call : legacy_call);
    }
  }
  for (const std::string& way : split(words[0], ",")) {
    form.way = all_directions.at(
        index_of(way, {"up-pageable", "up-pinned", "down-pageable", "down-pinned", "device"}));
    for (const std::string& count : split(words[1], ",")) {
      form.count = parse_size(count);
      for (const std::string& sizes : split(words[2], ",")) {
        read_sizes(sizes, form);
        rows.push_back({"own", copy_row(form, calls, expect_never_slower)});
      }
    }
  }
}

bool matches(const std::string& filter, const family& group, const row& each) {
  const std::vector<const family*> all = families();
  if (std::any_of(all.begin(), all.end(), [&](const family* f) { return filter == f->name; })) {
    return filter == group.name;
  }
  const std::string name = text("%s/%s", group.name, each.name.c_str());
  return fnmatch(("*" + filter + "*").c_str(), name.c_str(), FNM_CASEFOLD) == 0;
}

bool runs_unnamed(const request& asked, const family& group) {
  if (asked.all) {
    return true;
  }
  return asked.filters.empty() && asked.copies.empty() &&
         (asked.list || group.when <= (asked.check ? runs::in_check : runs::by_default));
}

}  // namespace

std::vector<chosen_row> choose_rows(const request& asked) {
  std::vector<chosen_row> rows;
  std::vector<std::string> unused = asked.filters;
  for (const family* group : families()) {
    for (row& each : group->rows()) {
      const auto selects = [&](const std::string& filter) { return matches(filter, *group, each); };
      std::erase_if(unused, selects);
      if (runs_unnamed(asked, *group) ||
          std::any_of(asked.filters.begin(), asked.filters.end(), selects)) {
        rows.push_back({group->name, std::move(each)});
      }
    }
  }
  if (!unused.empty()) {
    throw std::invalid_argument("no row matches '" + unused.front() + "'; --list names them all");
  }
  for (const std::string& description : asked.copies) {
    add_own_rows(description, rows);
  }
  return rows;
}

variant::variant(session& bench, const std::string& words) : bench_(bench) {
  for (const std::string& word : split(words, " ;")) {
    const size_t equals = word.find('=');
    if (equals != word.npos) {
      apply(word.substr(0, equals), word.substr(equals + 1));
    } else if (word != "defaults") {
      throw std::invalid_argument("--with takes NAME=VALUE or 'defaults', not '" + word + "'");
    }
  }
  if (!settings_.empty()) {
    require(cbx_trim());  // Staging from other settings would hide a lower cap.
  }
}

variant::~variant() {
  bench_.forced = {};
  for (const std::string& name : settings_) {
    cbx_setting_set(name.c_str(), nullptr);
  }
}

void variant::apply(const std::string& name, const std::string& value) {
  if (name == "route") {
    bench_.forced.route = index_of(value, {"auto", "async", "batch", "coalesce", "kernel"});
  } else if (name == "order") {
    bench_.forced.order = index_of(value, {"auto", "stream", "during-call", "any"});
  } else if (name == "flag") {
    bench_.forced.flags |= 1U << index_of(value, {"check", "no-kernel"});
  } else if (cbx_setting_set(name.c_str(), value.c_str()) == CBX_OK) {
    settings_.push_back(name);
  } else {
    throw std::invalid_argument(cbx_last_error());
  }
}

}  // namespace bench
