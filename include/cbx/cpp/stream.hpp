// Streams and events.
#pragma once

#include <cbx/cbx.h>

#include <cbx/cpp/error.hpp>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

// What a cudaStream_t and a cudaEvent_t point to.
struct CUstream_st;
struct CUevent_st;

namespace cbx {

class event;

namespace detail {

// A destructor has nobody to tell of a failure; cbx_last_error keeps it.
template <auto Release>
struct releaser {
  template <class T>
  void operator()(T* handle) const noexcept {
    static_cast<void>(Release(handle));
  }
};

template <class T, auto Release>
using owned = std::unique_ptr<T, releaser<Release>>;

// Another library's stream class, such as cuda::stream_ref. A temporary must not own its stream.
template <class T, class = void>
inline constexpr bool is_other_stream_v = false;
template <class T>
inline constexpr bool is_other_stream_v<
    T, std::enable_if_t<std::is_same_v<decltype(std::declval<const T&>().get()), CUstream_st*>>> =
    std::is_lvalue_reference_v<T> || std::is_trivially_destructible_v<T>;

template <class Stream>
class stream_operations {
 public:
  // The stream as a cudaStream_t. get() gives the same handle as a cbx_stream.
  [[nodiscard]] CUstream_st* native() const noexcept { return static_cast<CUstream_st*>(handle()); }

  void sync() const { check(cbx_stream_sync(handle())); }
  [[nodiscard]] bool done() const { return is_ready(cbx_stream_query(handle())); }
  // Later work in the stream waits for the event. The caller does not.
  void wait(const event& awaited) const;

  [[nodiscard]] int device() const {
    std::int32_t number = -1;
    check(cbx_stream_device(handle(), &number));
    return number;
  }

 private:
  [[nodiscard]] cbx_stream handle() const { return static_cast<const Stream&>(*this).get(); }
};

}  // namespace detail

// Owns a stream on the current device. Destroying it lets its work finish, and does not wait.
class stream : public detail::stream_operations<stream> {
 public:
  stream() {
    cbx_stream made = nullptr;
    check(cbx_stream_create(&made));
    handle_.reset(made);
  }

  [[nodiscard]] cbx_stream get() const noexcept { return handle_.get(); }

 private:
  detail::owned<void, cbx_stream_destroy> handle_;
};

// What functions take: a cbx::stream, a cudaStream_t, a cuda::stream_ref or any other class whose
// get() gives a cudaStream_t. By default it is the legacy default stream.
class stream_ref : public detail::stream_operations<stream_ref> {
 public:
  stream_ref(cbx_stream handle = nullptr) noexcept : handle_(handle) {}
  stream_ref(const stream& owner) noexcept : handle_(owner.get()) {}
  stream_ref(stream&&) = delete;
  template <class Other, std::enable_if_t<detail::is_other_stream_v<Other>, int> = 0>
  stream_ref(Other&& other) noexcept : handle_(other.get()) {}
  // The address of a stream would pass for a handle.
  template <class T, std::enable_if_t<std::is_pointer_v<T> || std::is_same_v<T, stream> ||
                                          std::is_same_v<T, stream_ref>,
                                      int> = 0>
  stream_ref(T*) = delete;

  [[nodiscard]] cbx_stream get() const noexcept { return handle_; }

 private:
  cbx_stream handle_;
};

// Owns an event on the current device. It counts as done until it is recorded.
class event {
 public:
  event() {
    cbx_event made = nullptr;
    check(cbx_event_create(&made));
    handle_.reset(made);
  }

  [[nodiscard]] cbx_event get() const noexcept { return handle_.get(); }
  // The event as a cudaEvent_t.
  [[nodiscard]] CUevent_st* native() const noexcept { return static_cast<CUevent_st*>(get()); }

  void record(stream_ref in) { check(cbx_event_record(get(), in.get())); }
  void sync() const { check(cbx_event_sync(get())); }
  [[nodiscard]] bool done() const { return is_ready(cbx_event_query(get())); }

 private:
  detail::owned<void, cbx_event_destroy> handle_;
};

template <class Stream>
void detail::stream_operations<Stream>::wait(const event& awaited) const {
  check(cbx_stream_wait_event(handle(), awaited.get()));
}

}  // namespace cbx
