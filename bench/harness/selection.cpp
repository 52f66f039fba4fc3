#include "harness/selection.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <stdexcept>

#include "harness/own_rows.hpp"

namespace bench {
namespace {

bool matches(const std::string& filter, const family& group, const row& each) {
  const std::vector<const family*> all = families();
  if (std::any_of(all.begin(), all.end(), [&](const family* f) { return filter == f->name; })) {
    return filter == group.name;
  }
  const std::string name = text("%s/%s", group.name, each.name.c_str());
  return fnmatch(("*" + filter + "*").c_str(), name.c_str(), FNM_CASEFOLD) == 0;
}

bool runs_unnamed(const request& asked, const family& group, const row& each) {
  if (asked.all || !asked.filters.empty() || !asked.copies.empty()) {
    return asked.all;
  }
  if (asked.check) {
    return group.when != runs::on_request && each.targets && each.in_check;
  }
  if (asked.reports) {
    return std::string_view(group.name) == "grid";
  }
  return asked.list || group.when == runs::by_default;
}

}  // namespace

std::vector<chosen_row> choose_rows(const request& asked) {
  std::vector<chosen_row> rows;
  std::vector<std::string> unused = asked.filters;
  for (const family* group : families()) {
    for (row& each : group->rows()) {
      const auto selects = [&](const std::string& filter) { return matches(filter, *group, each); };
      std::erase_if(unused, selects);
      if (runs_unnamed(asked, *group, each) ||
          std::any_of(asked.filters.begin(), asked.filters.end(), selects)) {
        rows.push_back({group->name, std::move(each)});
      }
    }
  }
  if (!unused.empty()) {
    throw std::invalid_argument("no row matches '" + unused.front() + "'; --list names them all");
  }
  for (const std::string& description : asked.copies) {
    for (row& each : own_rows(description)) {
      rows.push_back({"own", std::move(each)});
    }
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
  bench_.reset_options();
  for (const std::string& name : settings_) {
    cbx_setting_set(name.c_str(), nullptr);
  }
}

void variant::apply(const std::string& name, const std::string& value) {
  if (name == "route") {
    bench_.forced.route = index_of(value, {"auto", "async", "batch", "coalesce", "kernel"});
  } else if (name == "order") {
    bench_.forced.order = index_of(value, {"auto", "stream", "during-call", "any"});
  } else if (name == "stream") {
    bench_.use_stream(
        static_cast<stream_kind>(index_of(value, {"non-blocking", "blocking", "legacy"})));
    if (value == "blocking" && bench_.reports_only) {
      throw std::invalid_argument("--reports cannot make a blocking stream");
    }
  } else if (name == "flag") {
    bench_.forced.flags |= 1U << index_of(value, {"check", "no-kernel"});
  } else if (cbx_setting_set(name.c_str(), value.c_str()) == CBX_OK) {
    settings_.push_back(name);
  } else {
    throw std::invalid_argument(cbx_last_error());
  }
}

}  // namespace bench
