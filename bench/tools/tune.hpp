// cbx-bench --tune.
#pragma once

#include "harness/session.hpp"

namespace bench {

// Measures this machine and prints settings to export, with the evidence as shell comments.
void tune(session& bench);

}  // namespace bench
