// Rows from the words of --copy.
#pragma once

#include "harness/row.hpp"

namespace bench {

// "up-pinned,down-pinned 16,256 4K odd plan busy" gives a row for each direction, count and size.
// Throws std::invalid_argument if the words make no sense.
std::vector<row> own_rows(const std::string& description);

}  // namespace bench
