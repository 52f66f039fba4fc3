// The peers: ways to move a list without cbx. They run on the session's stream, as cbx does. Each
// workload must outlive its contenders.
#pragma once

#include "harness/workload.hpp"

namespace bench {

// "loop": one cudaMemcpyAsync a chunk, or one memcpy with no GPU.
contender loop_peer(session& bench, workload& load);

// "batch": the driver's batch call, where it has one. The legacy default stream refuses it.
bool has_batch_call(const session& bench);
contender batch_peer(session& bench, workload& load);

// "server": the kernel of inference servers, with its list uploaded in the timed part. It needs
// pinned memory on one side, and chunks of aligned 16-byte words.
bool suits_word_kernels(const workload& load);
contender server_peer(session& bench, workload& load);

// "limit": one contiguous copy of `bytes`, with pinned memory as its host side.
contender limit_peer(session& bench, direction way, size_t bytes);

// "launch": an empty kernel.
contender launch_peer(session& bench);

// Those that can move the list, of "loop", "batch", "CUB" (cub::DeviceMemcpy::Batched) and "plain"
// (a kernel with one block for each chunk).
std::vector<contender> list_peers(session& bench, workload& load);

// Loads every peer's code, so that a peer that is timed once does not pay for that.
void warm_up_peers(session& bench);

}  // namespace bench
