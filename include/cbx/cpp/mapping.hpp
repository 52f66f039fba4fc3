// Variables that are mapped to the device for a scope.
#pragma once

#include <cbx/cpp/options.hpp>
#include <cbx/cpp/stream.hpp>
#include <cbx/cpp/view.hpp>
#include <vector>

namespace cbx {

enum class pointer_mode : std::uint16_t {
  host = CBX_POINTER_HOST,
  device = CBX_POINTER_DEVICE,
  deferred = CBX_POINTER_DEFERRED
};

namespace detail {

// Describes a variable of one kind.
template <std::uint16_t Kind>
struct variable_maker {
  // Elements behind a pointer, as a library is given them.
  template <class T>
  constexpr cbx_variable operator()(T* first, std::size_t count,
                                    pointer_mode mode = pointer_mode::host) const {
    static_assert(std::is_trivially_copyable_v<T>, "cbx moves elements as bytes");
    static_assert(!std::is_const_v<T> || Kind == CBX_MAP_TO || Kind == CBX_MAP_VALUE,
                  "the variable is read-only");
    // A count that overflows stays too large, for cbx_map to refuse by name.
    const std::size_t size = count <= SIZE_MAX / sizeof(T) ? count * sizeof(T) : SIZE_MAX;
    return {const_cast<std::remove_const_t<T>*>(first), size, alignof(T), Kind,
            static_cast<std::uint16_t>(mode)};
  }

  // A view or a buffer, which is passed through if it is device memory.
  template <class Memory, std::enable_if_t<is_memory_v<Memory>, int> = 0>
  constexpr cbx_variable operator()(Memory&& memory,
                                    pointer_mode mode = can_use_v<executor::host, space_of<Memory>>
                                                            ? pointer_mode::host
                                                            : pointer_mode::device) const {
    return (*this)(memory.data(), memory.size(), mode);
  }

  // One object.
  template <class T, std::enable_if_t<!is_memory_v<T>, int> = 0>
  constexpr cbx_variable operator()(T&& object, pointer_mode mode = pointer_mode::host) const {
    static_assert(std::is_lvalue_reference_v<T>, "a temporary could be gone before it is read");
    static_assert(!std::is_pointer_v<std::remove_reference_t<T>> || Kind == CBX_MAP_VALUE,
                  "this would map the pointer itself; give a count of elements");
    static_assert(Kind != CBX_MAP_VALUE || sizeof object <= 8,
                  "a value has at most 8 bytes; use map_to");
    return (*this)(std::addressof(object), 1, mode);
  }
};

}  // namespace detail

// Each takes an object, a view, a buffer, or a pointer and a count; and then, optionally, a mode.
inline constexpr detail::variable_maker<CBX_MAP_TO> map_to{};
inline constexpr detail::variable_maker<CBX_MAP_FROM> map_from{};
inline constexpr detail::variable_maker<CBX_MAP_TOFROM> map_tofrom{};
inline constexpr detail::variable_maker<CBX_MAP_ALLOC> map_alloc{};
inline constexpr detail::variable_maker<CBX_MAP_VALUE> map_value{};

// Describes a variable that exists only on the device.
template <class T>
constexpr cbx_variable map_scratch(std::size_t count) {
  return map_alloc(static_cast<T*>(nullptr), count);
}

enum class with_table : bool { no, yes };

// Owns a mapping, all of whose work goes in one stream, which must outlive it.
//
// Results come back in `unmap`, which can throw. The destructor only frees the block.
class mapping {
 public:
  mapping() = default;

  mapping(const std::vector<cbx_variable>& variables, stream_ref in,
          with_table table = with_table::no, const options& chosen = {})
      : addresses_(variables.size()) {
    for (std::size_t index = 0; index < variables.size(); ++index) {
      if (variables[index].kind == CBX_MAP_FROM || variables[index].kind == CBX_MAP_TOFROM) {
        results_.push_back(index);
      }
    }
    const cbx_options asked = detail::c_options(chosen);
    cbx_mapping* made = nullptr;
    check(cbx_map(variables.data(), variables.size(), &asked, in.get(), addresses_.data(),
                  table == with_table::yes ? &table_ : nullptr, &made));
    handle_ = {made, discarder{in.get()}};
  }

  // Returns null once the mapping has been unmapped.
  [[nodiscard]] cbx_mapping* get() const noexcept { return handle_.get(); }

  // A variable's device address.
  template <class T = void>
  [[nodiscard]] T* address(std::size_t index) const {
    if (!handle_ || index >= addresses_.size()) {
      detail::refuse("cbx::mapping: variable " + std::to_string(index) + " is not mapped");
    }
    return static_cast<T*>(addresses_[index]);
  }

  // The device address of the table.
  [[nodiscard]] void** table() const {
    if (!handle_ || (table_ == nullptr && !addresses_.empty())) {
      detail::refuse("cbx::mapping: there is no table; map with cbx::with_table::yes");
    }
    return static_cast<void**>(table_);
  }

  // Uploads every variable again.
  void upload() { update(CBX_MAP_TO, nullptr, addresses_.size(), {}); }
  // Downloads the variables that `unmap` would, and keeps the mapping.
  void download() { download(results_); }
  // These copy the variables at the given positions, whatever their kinds.
  void upload(const std::vector<std::size_t>& indices, const options& chosen = {}) {
    update(CBX_MAP_TO, indices.data(), indices.size(), chosen);
  }
  void download(const std::vector<std::size_t>& indices, const options& chosen = {}) {
    update(CBX_MAP_FROM, indices.data(), indices.size(), chosen);
  }

  void unmap(const options& chosen = {}) {
    const cbx_options asked = detail::c_options(chosen);
    check(cbx_unmap(get(), &asked, handle_.get_deleter().in));
    [[maybe_unused]] const cbx_mapping* const gone = handle_.release();
  }

 private:
  struct discarder {
    cbx_stream in;
    void operator()(cbx_mapping* handle) const noexcept {
      static_cast<void>(cbx_mapping_discard(handle, in));
    }
  };

  void update(std::uint32_t direction, const std::size_t* indices, std::size_t count,
              const options& chosen) {
    const cbx_options asked = detail::c_options(chosen);
    check(cbx_mapping_update(get(), direction, indices, count, &asked, handle_.get_deleter().in));
  }

  std::vector<void*> addresses_;
  std::vector<std::size_t> results_;
  void* table_ = nullptr;
  std::unique_ptr<cbx_mapping, discarder> handle_;
};

}  // namespace cbx
