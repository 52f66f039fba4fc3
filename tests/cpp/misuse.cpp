// Compiled, never run. Each value of MISUSE but 0 makes one line wrong.
#include <cbx/cbx.hpp>

#if defined(CUDA_VERSION) && !defined(__CUDACC__)
#error "cbx.hpp brought in a CUDA header"
#endif

template <int Case, class Wrong, class Right>
using pick = std::conditional_t<MISUSE == Case, Wrong, Right>;

namespace space = cbx::space;

int index_view(cbx::view<int, pick<1, space::device, space::managed>> numbers) {
  return numbers[0];
}

int index_buffer(cbx::buffer<int, pick<2, space::device, space::pinned>>& numbers) {
  return numbers[0];
}

void copy(cbx::view<pick<3, const int, int>, space::device> dst,
          cbx::view<pick<4, float, int>, space::pinned> src) {
  cbx::copy(dst, src, nullptr);
}

void copy_container(cbx::view<int, space::device> dst, std::vector<int>& src) {
  cbx::copy(dst, static_cast<pick<8, std::vector<int>, std::vector<int>&>>(src), nullptr);
}

struct other_stream {
  ~other_stream();
  [[nodiscard]] CUstream_st* get() const;
};

void wait_for(other_stream& owner) {
  cbx::stream_ref(static_cast<pick<9, other_stream, other_stream&>>(owner)).sync();
}

void map(double argument, pick<6, const double, double>& result, pick<7, double*, double> other) {
  cbx::mapping({cbx::map_to(static_cast<pick<5, double, double&>>(argument)), cbx::map_from(result),
                cbx::map_to(other)},
               nullptr)
      .unmap();
}
