// Memory spaces and executors as types, and which can use which.
#pragma once

#include <cbx/cbx.h>

#include <cbx/cpp/error.hpp>
#include <cstdint>
#include <type_traits>

namespace cbx {

namespace space {

// Any host memory.
struct pageable : std::integral_constant<std::uint32_t, CBX_SPACE_PAGEABLE> {};
// Host memory that devices reach at the same address, as they do cbx_alloc's and cudaMallocHost's.
struct pinned : std::integral_constant<std::uint32_t, CBX_SPACE_PINNED> {};
struct device : std::integral_constant<std::uint32_t, CBX_SPACE_DEVICE> {};
struct managed : std::integral_constant<std::uint32_t, CBX_SPACE_MANAGED> {};
// Any of these: cbx asks the driver. It is the space of a span, an mdspan or a container.
struct unknown : std::integral_constant<std::uint32_t, CBX_SPACE_UNKNOWN> {};

}  // namespace space

namespace executor {

struct host {};
// The GPU that owns the memory. For pageable and pinned memory, it is any GPU.
struct gpu {};
// Any other GPU.
struct peer {};

}  // namespace executor

template <class T>
inline constexpr bool is_space_v =
    std::is_same_v<T, space::pageable> || std::is_same_v<T, space::pinned> ||
    std::is_same_v<T, space::device> || std::is_same_v<T, space::managed> ||
    std::is_same_v<T, space::unknown>;

// True only where access is certain on every machine that has such memory. Pageable access and peer
// access vary, so they are left to `access_to`.
template <class Executor, class Space>
struct can_use
    : std::bool_constant<
          std::is_same_v<Space, space::pinned> || std::is_same_v<Space, space::managed> ||
          (std::is_same_v<Executor, executor::host> && std::is_same_v<Space, space::pageable>) ||
          (std::is_same_v<Executor, executor::gpu> && std::is_same_v<Space, space::device>)> {
  static_assert(std::is_same_v<Executor, executor::host> ||
                    std::is_same_v<Executor, executor::gpu> ||
                    std::is_same_v<Executor, executor::peer>,
                "the first argument is one of cbx::executor");
  static_assert(is_space_v<Space>, "the second argument is one of cbx::space");
};

template <class Executor, class Space>
inline constexpr bool can_use_v = can_use<Executor, Space>::value;

enum class access : std::uint32_t {
  none = CBX_ACCESS_NONE,
  remote = CBX_ACCESS_REMOTE,
  native = CBX_ACCESS_NATIVE
};

// What a device, or CBX_EXECUTOR_HOST, can do with this memory on this machine.
[[nodiscard]] inline access access_to(const void* memory, int executor) {
  std::uint32_t answer = CBX_ACCESS_NONE;
  check(cbx_can_use(executor, memory, &answer));
  return static_cast<access>(answer);
}

// The device number of memory that belongs to the host.
inline constexpr int no_device = -1;

// The device on which this thread's allocations and new streams are made.
[[nodiscard]] inline int current_device() {
  std::int32_t device = no_device;
  check(cbx_device_current(&device));
  return device;
}

namespace detail {

template <class Space>
inline constexpr bool has_device_v =
    std::is_same_v<Space, space::device> || std::is_same_v<Space, space::managed>;

}  // namespace detail
}  // namespace cbx
