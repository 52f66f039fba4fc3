// Takes a nest of containers apart into groups of like arrays, and puts it together again with
// others in their places. Plain dicts, lists and tuples are opened here, and all else by _nests.py.
#include <deque>
#include <map>
#include <memory_resource>
#include <unordered_map>

#include "two_sides.hpp"

namespace cbx::python {
namespace {

constexpr std::size_t deepest_nest = 100;

class nest {
 public:
  // `opener` is an Opener of _nests.py.
  nest(nb::handle value, nb::handle opener, bool packed) : packed_(packed) {
    walk state{opener, read_};
    root_ = visit(value, false, state);
  }

  // The fields of a Group of _kinds.py, for each.
  nb::list groups() const {
    nb::list all;
    for (const auto& [is, arrays, sources, elements, families] : groups_) {
      nb::list listed;
      for (const auto& [row, members] : families) {
        listed.append(nb::make_tuple(members.positions, members.rows));
      }
      all.append(nb::make_tuple(all.size(), arrays, is.kind, is.special, is.device, is.type,
                                is.keeps_type, elements, listed));
    }
    return all;
  }

  // The arrays of these groups, for one copy.
  known_sources sources(const nb::list& numbers) {
    known_sources all{&read_, {}};
    for (const nb::handle number : numbers) {
      const auto& own = groups_.at(nb::cast<std::size_t>(number)).sources;
      all.sources.insert(all.sources.end(), own.begin(), own.end());
    }
    return all;
  }

  // Takes a list for each group, of what stands for its arrays.
  nb::object rebuild(const nb::list& results) {
    // A container's node comes after those of its contents.
    for (node& each : nodes_) {
      each.result = each.form == shape::array ? replacement(each, results) : assemble(each);
    }
    return nodes_[root_].result;
  }

 private:
  enum class shape : std::uint8_t { other, array, list, tuple, dict, opened };

  struct node {
    shape form = shape::other;
    nb::object value;
    nb::object parts{};  // a dict's keys, or the function that rebuilds what the opener opened
    std::vector<std::size_t> children{};
    std::size_t group = 0;  // for an array, with its position there
    std::size_t position = 0;
    nb::object result{};
  };

  struct likeness {
    nb::object kind;
    bool special = true;  // cbx cannot copy it, so the rest is unknown
    int device = on_host;
    nb::object type = nb::none();
    bool packable = false;  // it is to be packed, is in C order and is not empty
    bool keeps_type = false;

    bool operator==(const likeness& other) const {
      return kind.is(other.kind) && special == other.special && device == other.device &&
             packable == other.packable && keeps_type == other.keeps_type && type.equal(other.type);
    }
  };

  // Arrays that differ only in their first dimension, so that one split makes them all.
  struct family {
    nb::list positions;
    nb::list rows;
  };

  struct group {
    likeness is;
    nb::list arrays{};
    std::vector<known_sources::source> sources{};  // unless they are special
    std::size_t elements = 0;
    std::map<std::vector<std::size_t>, family> families{};  // by their shape with no rows
  };

  struct known_type {
    nb::handle type;
    nb::object kind;  // of an array, else None
    bool opens;
    bool readable;
    bool has_autograd;  // and that is on
  };

  struct step {
    nb::handle keys;  // null in a sequence
    std::size_t position;
  };

  static constexpr std::size_t unfinished = SIZE_MAX;

  struct walk {
    nb::handle opener;
    operands& read;
    std::vector<known_type> types{};
    std::vector<step> path{};
    std::pmr::monotonic_buffer_resource memory{};
    std::pmr::unordered_map<PyObject*, std::size_t> containers{&memory};
    std::pmr::unordered_multimap<const void*, std::size_t> arrays{&memory};

    std::string where() const {
      std::string text = "value";
      for (const auto& [keys, position] : path) {
        text += "[" + (keys ? nb::repr(keys[position]).c_str() : std::to_string(position)) + "]";
      }
      return text;
    }
  };

  static known_type type_of(nb::handle value, walk& state) {
    const nb::handle type = value.type();
    for (const known_type& known : state.types) {
      if (known.type.is(type)) {
        return known;
      }
    }
    const nb::object is = call_python(attribute<"sort">(state.opener), type);
    return state.types.emplace_back(known_type{type, is[0], nb::cast<bool>(is[1]),
                                               nb::cast<bool>(is[2]), nb::cast<bool>(is[3])});
  }

  // A container that occurs twice is opened once, and so stays one.
  std::size_t visit(nb::handle value, bool keeps_type, walk& state) {
    const bool plain = PyList_CheckExact(value.ptr()) || PyTuple_CheckExact(value.ptr()) ||
                       (PyDict_CheckExact(value.ptr()) &&
                        PyDict_GetItem(value.ptr(), interned<"param_groups">().ptr()) == nullptr);
    const known_type type =
        plain ? known_type{{}, nb::none(), true, false, false} : type_of(value, state);
    node made{.value = nb::borrow(value)};
    if (!type.opens) {
      if (!type.kind.is_none()) {
        sort_array(made, type, keeps_type, state);
      }
      nodes_.push_back(std::move(made));
      return nodes_.size() - 1;
    }
    const auto [entry, is_new] = state.containers.try_emplace(value.ptr(), unfinished);
    std::size_t& number = entry->second;
    if (is_new) {
      open(made, plain, keeps_type, state);
      number = nodes_.size();
      nodes_.push_back(std::move(made));
    } else if (number == unfinished) {
      refuse(state.where() + " is a container that it is itself inside");
    }
    return number;
  }

  void open(node& made, bool plain, bool keeps_type, walk& state) {
    if (state.path.size() == deepest_nest) {
      refuse("value is nested more than " + std::to_string(deepest_nest) + " deep");
    }
    PyObject* const value = made.value.ptr();
    nb::object contents = made.value;
    nb::object keys;
    if (!plain) {
      const nb::object opened = call_python(attribute<"open">(state.opener), made.value);
      made.form = shape::opened;
      keys = opened[0];
      contents = opened[1];
      made.parts = opened[2];
      keeps_type = keeps_type || nb::cast<bool>(opened[3]);
    } else if (PyDict_CheckExact(value)) {
      made.form = shape::dict;
      made.parts = keys = checked(PyDict_Keys(value));
      contents = checked(PyDict_Values(value));
    } else {
      made.form = PyList_CheckExact(value) ? shape::list : shape::tuple;
    }
    const nb::tuple children(contents);
    made.children.reserve(children.size());
    for (std::size_t at = 0; at < children.size(); ++at) {
      state.path.push_back({keys, at});
      made.children.push_back(visit(item_of(children, at), keeps_type, state));
      state.path.pop_back();
    }
  }

  // Null for an array that is left to its framework.
  const layout* read(nb::handle array, const known_type& type, walk& state) {
    if (!type.readable) {
      return nullptr;
    }
    try {
      // As a destination, a tensor is refused if autograd follows it.
      return &layouts_.emplace_back(state.read.add(array, {""}, type.has_autograd));
    } catch (const failure&) {
      if (!nb::cast<bool>(call_python(attribute<"is_special">(type.kind), array))) {
        require_readable(array, state);
      }
      return nullptr;
    }
  }

  static void require_readable(nb::handle array, walk& state) {
    try {
      state.read.add(array, {""}, false);
    } catch (const failure& cause) {
      refuse(state.where() + cause.what());
    }
  }

  void sort_array(node& made, const known_type& type, bool keeps_type, walk& state) {
    made.form = shape::array;
    const layout* const found = read(made.value, type, state);
    const bool has_bytes = found != nullptr && found->size != 0;
    const likeness is{type.kind,
                      found == nullptr,
                      found != nullptr ? found->device : on_host,
                      found != nullptr ? found->type : nb::none(),
                      packed_ && has_bytes && found->c_order,
                      keeps_type};
    made.group =
        static_cast<std::size_t>(std::ranges::find(groups_, is, &group::is) - groups_.begin());
    group& own =
        made.group < groups_.size() ? groups_[made.group] : groups_.emplace_back(group{is});

    // An earlier array may be this one, or the same view of the same memory, as the tied entries of
    // a state_dict are.
    const void* const key = has_bytes ? static_cast<const void*>(found->data) : made.value.ptr();
    for (auto [each, end] = state.arrays.equal_range(key); each != end; ++each) {
      const node& earlier = nodes_[each->second];
      if (earlier.group == made.group &&
          (!has_bytes || is_same_view(*own.sources[earlier.position].found, *found))) {
        made.position = earlier.position;
        return;
      }
    }
    state.arrays.emplace(key, nodes_.size());
    made.position = own.arrays.size();
    own.arrays.append(made.value);
    if (found != nullptr) {
      own.sources.push_back({read_.size() - 1, found});
    }
    if (is.packable) {
      own.elements += found->size / found->element_size;
      row_.assign(found->shape.begin(), found->shape.begin() + found->rank);
      const std::size_t rows = row_.empty() ? 0 : std::exchange(row_.front(), 0);
      family& members = own.families[row_];
      members.positions.append(made.position);
      members.rows.append(rows);
    }
  }

  static bool is_same_view(const layout& one, const layout& other) {
    return one.shape_tuple().equal(other.shape_tuple()) &&
           one.stride_tuple().equal(other.stride_tuple());
  }

  nb::object replacement(const node& array, const nb::list& results) const {
    const nb::object result = nb::cast<nb::list>(results[array.group])[array.position];
    const nb::object given = groups_[array.group].arrays[array.position];
    return result.is(given) ? array.value : result;
  }

  nb::object assemble(const node& container) const {
    if (container.form == shape::other) {
      return container.value;
    }
    if (container.form == shape::dict) {
      const auto keys = nb::borrow<nb::list>(container.parts);
      nb::dict made;
      for (std::size_t at = 0; at < container.children.size(); ++at) {
        made[nb::object(keys[at])] = nodes_[container.children[at]].result;
      }
      return made;
    }
    nb::list contents;
    for (const std::size_t child : container.children) {
      contents.append(nodes_[child].result);
    }
    if (container.form == shape::opened) {
      return call_python(container.parts, contents);
    }
    return container.form == shape::tuple ? nb::object(nb::tuple(contents)) : contents;
  }

  bool packed_;
  operands read_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::deque<layout> layouts_{&memory_};
  std::vector<std::size_t> row_;  // kept for its memory
  std::vector<node> nodes_;
  std::vector<group> groups_;
  std::size_t root_ = 0;
};

}  // namespace

void bind_nest(nb::module_& module) {
  const nb::class_<known_sources> sources(module, "KnownSources");
  nb::class_<nest>(module, "Nest")
      .def(nb::init<nb::handle, nb::handle, bool>(), nb::arg().none(), nb::arg(), nb::arg())
      .def("groups", &nest::groups)
      .def("sources", &nest::sources, nb::keep_alive<0, 1>())
      .def("rebuild", &nest::rebuild);
}

}  // namespace cbx::python
