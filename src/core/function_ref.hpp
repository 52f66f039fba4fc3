// A reference to something callable. Unlike std::function it never allocates.
#pragma once

#include <type_traits>
#include <utility>

namespace cbx::impl {

template <class Signature>
class function_ref;

template <class Result, class... Args>
class function_ref<Result(Args...)> {
 public:
  // `callable` must outlive this object.
  template <class Callable>
    requires(!std::is_same_v<Callable, function_ref>)
  function_ref(const Callable& callable)
      : callable_(&callable), call_([](const void* erased, Args... args) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace cbx::impl
