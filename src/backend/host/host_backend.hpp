// The back end for machines with no GPU: device memory is ordinary memory, and streams finish their
// work during the call.
#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace cbx::impl {

std::unique_ptr<backend> make_host_backend();

}  // namespace cbx::impl
