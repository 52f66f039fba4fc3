// Classifies views and tensor pairs: it finds the access modes of their memory, and checks their
// bounds.
#pragma once

#include "classify/pointer_cache.hpp"
#include "describe/patterns.hpp"
#include "describe/request.hpp"

namespace cbx::impl {

// Fills in each pattern's access modes. With CBX_FLAG_CHECK it also refuses a false promise.
void classify_patterns(pattern_set& set, const request& asked, access_rules rules,
                       pointer_cache& pointers);

}  // namespace cbx::impl
