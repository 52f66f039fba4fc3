// The manual's ring with a handler of its own, which is a whole program and checks itself.
#include "plain.h"
#include "ring_2.inc"

namespace {
const bool has_device = (need_device(), true);
}
