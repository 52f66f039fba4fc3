#include "harness/own_rows.hpp"

#include <algorithm>
#include <stdexcept>

#include "harness/busy_row.hpp"
#include "harness/copy_row.hpp"
#include "harness/targets.hpp"

namespace bench {
namespace {

// What the words after the sizes ask for.
struct own_choices {
  shape form{};
  std::vector<call> calls{plain_call};
  bool busy = false;
  bool legacy = false;
};

void read_word(const std::string& word, own_choices& into) {
  const size_t equals = word.find('=');
  const std::string name = word.substr(0, equals == word.npos ? equals : equals + 1);
  index_of(name, {"cold", "odd", "separate", "dense", "host-pitch=", "device-pitch=", "view",
                  "indexed", "tensors=", "promised", "plan", "graph", "device-list",
                  "device-indices", "events=", "legacy", "busy"});
  const size_t value = equals == word.npos ? 0 : parse_size(word.substr(equals + 1));
  shape& form = into.form;
  form.cold |= name == "cold";
  form.odd |= name == "odd";
  form.separate |= name == "separate";
  form.dense |= name == "dense";
  into.legacy |= name == "legacy";
  into.busy |= name == "busy";
  if (name == "host-pitch=" || name == "device-pitch=") {
    (name == "host-pitch=" ? form.host_pitch : form.device_pitch) = value;
  } else if (name == "view") {
    form.kind = layout::view;
  } else if (name == "indexed" || name == "tensors=" || name == "device-indices") {
    form.kind = layout::indexed;
    form.tensors = name == "tensors=" ? value : form.tensors;
  } else if (name == "events=") {
    if (value == 0) {
      throw std::invalid_argument("--copy: events= needs at least 1");
    }
    into.calls.push_back(with_events(value));
  }
  std::string spaced = name;
  std::replace(spaced.begin(), spaced.end(), '-', ' ');
  for (const call& how :
       {promised_call, plan_call, graph_call, device_list_call, device_indices_call}) {
    if (spaced == how.name) {
      into.calls.push_back(how);
    }
  }
}

// "4K" or "8-256K".
void read_sizes(const std::string& words, shape& form) {
  const size_t dash = words.find('-');
  form.smallest = dash == words.npos ? 0 : parse_size(words.substr(0, dash));
  form.size = parse_size(dash == words.npos ? words : words.substr(dash + 1));
  const size_t widest = std::max({form.size, form.host_pitch, form.device_pitch});
  if (form.count == 0 || form.size == 0 || form.smallest > form.size ||
      (dash != words.npos && form.smallest == 0) || widest > 1024 * gib / form.count) {
    throw std::invalid_argument("a list needs from 1 byte to 1 TiB, and a range its low end first");
  }
}

void refuse_conflicts(const own_choices& chosen) {
  const auto refuse_if = [](bool conflict, const char* why) {
    if (conflict) {
      throw std::invalid_argument(std::string("--copy: ") + why);
    }
  };
  const shape& form = chosen.form;
  const bool list = form.kind == layout::list;
  refuse_if(!list && (form.smallest != 0 || form.cold || form.separate),
            "only a list can have a range of sizes, or be cold or separate");
  refuse_if(form.tensors == 0 || form.count % form.tensors != 0 ||
                (form.tensors != 1 && form.kind != layout::indexed),
            "the count of indexed blocks must be a multiple of tensors=");
  for (const size_t pitch : {form.host_pitch, form.device_pitch}) {
    refuse_if(pitch != 0 && (pitch < form.size || form.smallest != 0 || form.cold),
              "a pitch needs chunks of one size, no larger than it, that are not cold");
  }
  refuse_if(form.dense && (form.cold || form.host_pitch != 0),
            "a dense host side cannot be cold or have a pitch");
  for (const call& how : chosen.calls) {
    refuse_if(form.cold && (how.plan || how.graph || how.device_described),
              "cold sources move, but a plan, a graph or a device list fixes their addresses");
    refuse_if(how.device_described && form.way.touches(CBX_SPACE_PAGEABLE),
              "a list or indices on the device cannot name pageable memory");
    refuse_if(how.events != 0 && (form.kind != layout::indexed || form.tensors % how.events != 0),
              "events= is for indexed blocks, and tensors= must be a multiple of it");
    refuse_if(how.device_described && how.promised != list,
              "device-list is for lists, and device-indices for indexed blocks");
  }
}

row make_own_row(const own_choices& chosen) {
  refuse_conflicts(chosen);
  row made = chosen.busy ? busy_row(chosen.form, chosen.calls)
                         : copy_row(chosen.form, chosen.calls, holds_its_speed());
  made.name += chosen.busy ? " busy" : "";
  return chosen.legacy ? on_legacy_stream(made) : made;
}

}  // namespace

std::vector<row> own_rows(const std::string& description) {
  const std::vector<std::string> words = split(description, " ");
  if (words.size() < 3) {
    throw std::invalid_argument("--copy '" + description +
                                "' needs a direction, a count and a size: 'up-pinned 1000 4K'");
  }
  own_choices chosen;
  for (size_t index = 3; index < words.size(); ++index) {
    read_word(words[index], chosen);
  }
  std::vector<row> rows;
  for (const std::string& way : split(words[0], ",")) {
    chosen.form.way = all_directions.at(
        index_of(way, {"up-pageable", "up-pinned", "down-pageable", "down-pinned", "device"}));
    for (const std::string& count : split(words[1], ",")) {
      chosen.form.count = parse_size(count);
      for (const std::string& sizes : split(words[2], ",")) {
        read_sizes(sizes, chosen.form);
        rows.push_back(make_own_row(chosen));
      }
    }
  }
  return rows;
}

}  // namespace bench
