#pragma once

#include <cbx/cbx.hpp>

// CBX_FLAG_CHECK refuses a false promise.
inline const cbx::options checked{.check = true};
