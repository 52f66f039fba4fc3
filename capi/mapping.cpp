// The entry points that map host variables to a device block, update them and unmap them.
#include "mapping/mapping.hpp"

#include <map>
#include <memory>
#include <mutex>

#include "core/immortal.hpp"
#include "reporting.hpp"

using namespace cbx::impl;

namespace {

// The mappings that exist, by handle. A handle is a number that is never used again, so a stale one
// is always refused.
class open_mappings {
 public:
  using table = std::map<cbx_mapping*, std::shared_ptr<mapping>>;
  using node = table::node_type;

  // Makes an entry with a new handle. Call it before mapping, so that `add` cannot then fail.
  node blank() {
    table one{{reinterpret_cast<cbx_mapping*>(last_handle_ += cache_line), nullptr}};
    return one.extract(one.begin());
  }

  void add(node added) {
    const std::scoped_lock lock(mutex_);
    entries_.insert(std::move(added));
  }

  std::shared_ptr<mapping> find(cbx_mapping* handle) {
    const std::scoped_lock lock(mutex_);
    return locate(handle)->second;
  }

  // Takes the mapping out first, so that no other thread can end it too, and puts it back if
  // `last_call` fails.
  template <class LastCall>
  void end(cbx_mapping* handle, LastCall last_call) {
    std::unique_lock lock(mutex_);
    node taken = entries_.extract(locate(handle));
    lock.unlock();
    try {
      last_call(*taken.mapped());
    } catch (...) {
      add(std::move(taken));
      throw;
    }
  }

 private:
  table::iterator locate(cbx_mapping* handle) {
    const auto found = entries_.find(handle);
    if (found == entries_.end()) {
      refuse("mapping {}", handle == nullptr
                               ? "is null"
                               : "did not come from cbx_map, or has been unmapped or discarded");
    }
    return found;
  }

  std::mutex mutex_;
  table entries_;
  std::atomic<address> last_handle_{0};
};

open_mappings& mappings() {
  refuse_if_forked();
  return immortal<open_mappings>();
}

}  // namespace

cbx_status cbx_map(const cbx_variable* variables, size_t count, const cbx_options* options,
                   cbx_stream stream, void** addresses, void** table, cbx_mapping** mapping) {
  if (mapping != nullptr) {
    *mapping = nullptr;
  }
  return reported_call(__func__, options, stream, [&](const caller& from) {
    required(mapping, "mapping");
    check_list(variables, count, "variables");
    open_mappings& open = mappings();
    open_mappings::node added = open.blank();
    added.mapped() = std::make_shared<cbx::impl::mapping>(variable_span(variables, count),
                                                          table != nullptr, from);
    for (size_t index = 0; addresses != nullptr && index < count; ++index) {
      addresses[index] = pointer_to(added.mapped()->address_of_variable(index));
    }
    if (table != nullptr) {
      *table = pointer_to(added.mapped()->table());
    }
    *mapping = added.key();
    open.add(std::move(added));
  });
}

cbx_status cbx_mapping_update(cbx_mapping* mapping, uint32_t direction, const size_t* indices,
                              size_t count, const cbx_options* options, cbx_stream stream) {
  return reported_call(__func__, options, stream, [&](const caller& from) {
    if (direction != CBX_MAP_TO && direction != CBX_MAP_FROM) {
      refuse("direction is {}; choose CBX_MAP_TO or CBX_MAP_FROM", direction);
    }
    if (indices != nullptr) {
      check_list(indices, count, "indices");
    }
    mappings().find(mapping)->update(static_cast<cbx::impl::direction>(direction), indices, count,
                                     from);
  });
}

cbx_status cbx_unmap(cbx_mapping* mapping, const cbx_options* options, cbx_stream stream) {
  return reported_call(__func__, options, stream, [&](const caller& from) {
    mappings().end(mapping, [&](auto& ended) { ended.unmap(from); });
  });
}

cbx_status cbx_mapping_discard(cbx_mapping* mapping, cbx_stream stream) {
  return guarded_work(__func__, [&] {
    if (mapping != nullptr) {
      mappings().end(mapping, [&](auto& ended) { ended.discard(stream); });
    }
  });
}
