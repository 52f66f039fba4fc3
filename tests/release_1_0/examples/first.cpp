// The README's C++ lines, and the way back.
#include <cbx/cbx.hpp>
#include <cstdio>
#include <exception>
#include <vector>

int main() try {
  const cbx::stream stream;
  std::vector<int> numbers(1000, 1);
  cbx::buffer<int, cbx::space::device> data(numbers.size());
  cbx::copy(data, cbx::pageable_view(numbers), stream);

  std::vector<int> back(numbers.size());
  cbx::copy(cbx::pageable_view(back), data, stream);
  return back == numbers ? 0 : 1;
} catch (const cbx::error& failure) {
  std::puts(failure.what());
  return failure.status() == CBX_ERROR_NO_DEVICE ? 77 : 1;
} catch (const std::exception& failure) {
  std::puts(failure.what());
  return 1;
}
