#pragma once

#include <cstdint>

namespace bench {

// A cbx_ring_launch. Its handler fails every command whose payload is not its 8-byte ticket.
int32_t launch_ticket_check(void* port, uint32_t threads, void* stream, void* user_data);

}  // namespace bench
