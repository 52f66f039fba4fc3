// Records the memory that cbx has handed out, by address, so that it can refuse to free anything
// else.
#pragma once

#include <map>
#include <mutex>
#include <optional>

namespace cbx::impl {

template <class Entry>
class allocation_registry {
 public:
  using node = typename std::map<void*, Entry>::node_type;

  // Makes an entry with no address yet. Call it before allocating, so that `add` cannot then fail.
  static node blank(Entry entry) {
    std::map<void*, Entry> one{{nullptr, entry}};
    return one.extract(one.begin());
  }

  void add(node added) {
    const std::scoped_lock lock(mutex_);
    // An address can be here already if a reset, the end of a graph or CUDA's own call freed it.
    entries_.erase(added.key());
    entries_.insert(std::move(added));
  }

  node remove(void* memory) {
    const std::scoped_lock lock(mutex_);
    return entries_.extract(memory);
  }

  std::optional<Entry> find(void* memory) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(memory);
    return found != entries_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<void*, Entry> entries_;
};

}  // namespace cbx::impl
