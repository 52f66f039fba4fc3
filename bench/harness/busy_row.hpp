// Rows that copy while another stream computes.
#pragma once

#include "harness/calls.hpp"
#include "harness/row.hpp"

namespace bench {

// A short list is sent now and then, beside two matrix products and a kernel of short blocks, to
// time how long it waits. Any other workload is copied back to back, beside the product that is
// bound by arithmetic and the one that is bound by memory, to time the copy and the products.
row busy_row(const shape& form, const std::vector<call>& calls);

}  // namespace bench
