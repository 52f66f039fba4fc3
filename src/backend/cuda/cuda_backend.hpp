// The CUDA back end. It lists the devices, and finds the context that each call belongs to.
#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backend/cuda/driver.hpp"

namespace cbx::impl::cuda {

std::unique_ptr<backend> make_backend(const driver& api);

}  // namespace cbx::impl::cuda
