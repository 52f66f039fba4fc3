#include "ring/builtin.hpp"

#include <cbx/cbx.h>

#include <array>
#include <cbx/ring.cuh>
#include <cstddef>

extern "C" const unsigned char cbx_ring_fatbin[];

namespace cbx::impl::rings {
namespace {

// ring.cuh does not include cbx.h, so it repeats these constants and layouts. They must agree.
static_assert(ring_detail::short_size == CBX_RING_SHORT);
static_assert(ring_builtins::echo == CBX_RING_ECHO && ring_builtins::copy == CBX_RING_COPY &&
              ring_builtins::fill == CBX_RING_FILL);
static_assert(ring_outcome::done == CBX_RING_DONE &&
              ring_outcome::unknown_opcode == CBX_RING_UNKNOWN_OPCODE &&
              ring_outcome::bad_payload == CBX_RING_BAD_PAYLOAD &&
              ring_outcome::result_too_long == CBX_RING_RESULT_TOO_LONG &&
              ring_outcome::cancelled == CBX_RING_CANCELLED &&
              ring_outcome::first_user == CBX_RING_FIRST_USER_OUTCOME);
static_assert(sizeof(ring_detail::copy_order) == sizeof(cbx_chunk) &&
              offsetof(ring_detail::copy_order, src) == offsetof(cbx_chunk, src));
static_assert(sizeof(ring_detail::fill_order) == sizeof(cbx_ring_fill) &&
              offsetof(ring_detail::fill_order, pattern) == offsetof(cbx_ring_fill, pattern));

void run_on_cpu(const void* argument, unsigned /*blocks*/, unsigned /*threads*/) {
  serve_ring_on_host(*static_cast<void* const*>(argument), ring_builtins{});
}

constexpr std::array table{kernel{&builtin_image, "cbx_ring_builtin", sizeof(void*), run_on_cpu}};

}  // namespace

constinit const kernel_image builtin_image{cbx_ring_fatbin, table};

}  // namespace cbx::impl::rings
