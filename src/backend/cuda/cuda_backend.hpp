// The CUDA back end: devices, and which context a call belongs to.
#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backend/cuda/driver.hpp"

namespace cbx::impl::cuda {

std::unique_ptr<backend> make_backend(const driver& api);

}  // namespace cbx::impl::cuda
