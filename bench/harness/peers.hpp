// The ways to move a list without cbx. Each workload must outlive its contenders.
#pragma once

#include "harness/workload.hpp"

namespace bench {

// "loop": one cudaMemcpyAsync a chunk, or one memcpy with no GPU.
contender loop_peer(session& bench, workload& load);

// "batch": the driver's batch call, where it has one.
bool has_batch_call(const session& bench);
contender batch_peer(session& bench, workload& load);

// "CUB" and "plain" upload the caller's lists in the timed part. Neither reaches pageable memory,
// and the plain kernel needs 16-byte alignment.
contender cub_peer(session& bench, workload& load);
contender plain_kernel_peer(session& bench, workload& load);

// "limit": one contiguous copy of `bytes`, with pinned memory as its host side.
contender limit_peer(session& bench, direction way, size_t bytes);

// "launch": an empty kernel.
contender launch_peer(session& bench);

// All of these that can move the list, but the limit and the launch.
std::vector<contender> list_peers(session& bench, workload& load);

}  // namespace bench
