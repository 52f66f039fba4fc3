# Memory that the garbage collector owns. No finalizer waits for the device: device memory is freed
# in stream order, and whatever cannot be is retired, for an ordinary call to reuse or free.

const NO_DEVICE = -1

# The space is known only for memory that the package allocated.
mutable struct Block
    const pointer::Handle
    const space::Int
    const device::Int
    valid::Bool
    const owner::Any
end

Block(pointer::Handle, @nospecialize(owner) = nothing) =
    Block(pointer, ABI.SPACE.unknown, NO_DEVICE, true, owner)
Block(pointer::Handle, space::Int, device::Int) = Block(pointer, space, device, true, nothing)

struct HostBlock
    space::Int
    device::Int
    bytes::Int
    pointer::Handle
end

# A SpinLock, because finalizers take it. It keeps them off the thread that holds it.
const retired_lock = Threads.SpinLock()
const retired_blocks = HostBlock[]
const retired_rings = Handle[]

retire(list::Vector, item) = @lock retired_lock push!(list, item)

function take_all!(list::Vector)
    @lock retired_lock begin
        taken = copy(list)
        empty!(list)
        return taken
    end
end

const RETIRED_BYTES_LIMIT = 256 << 20
const RETIRED_COUNT_LIMIT = 1024

# The collector sees a block as a few bytes, so it is asked to run after this many.
const BYTES_BETWEEN_COLLECTIONS = 1 << 30
const bytes_since_collection = Threads.Atomic{Int}(0)

# One for each device, holding nothing but allocations and frees.
const allocation_streams = Dict{Int,Handle}()
const allocation_streams_lock = ReentrantLock()

function allocation_stream()
    @lock allocation_streams_lock begin
        return get!(() -> result_of(cbx_stream_create, Handle), allocation_streams, device())
    end
end

function allocate_on_device(bytes::Int)
    stream = allocation_stream()
    on = Int(result_of(cbx_stream_device, Int32, stream))
    block = Block(result_of(cbx_alloc_async, Handle, bytes, stream), ABI.SPACE.device, on)
    when_collected(it -> (it.valid = false; cbx_free_async(it.pointer, stream)), block)
    # From here on any stream may use it.
    check(cbx_stream_sync(stream))
    return block
end

function allocate_on_host(space::Int, bytes::Int)
    on = device()
    reused, full = @lock retired_lock begin
        at = findlast(it -> (it.space, it.device, it.bytes) == (space, on, bytes), retired_blocks)
        (at === nothing ? nothing : popat!(retired_blocks, at),
         length(retired_blocks) > RETIRED_COUNT_LIMIT ||
             sum(it -> it.bytes, retired_blocks; init = 0) > RETIRED_BYTES_LIMIT)
    end
    full && free_retired_blocks()
    memory = reused !== nothing ? reused :
             HostBlock(space, on, bytes, result_of(cbx_alloc, Handle, bytes, space))
    return when_collected(it -> (it.valid = false; retire(retired_blocks, memory)),
                          Block(memory.pointer, space, NO_DEVICE))
end

free_retired_blocks() = foreach(it -> check(cbx_free(it.pointer)), take_all!(retired_blocks))

function allocate(space::Int, bytes::Int)
    bytes == 0 && return Block(C_NULL)
    if Threads.atomic_add!(bytes_since_collection, bytes) > BYTES_BETWEEN_COLLECTIONS
        bytes_since_collection[] = bytes
        release_passed()
        GC.gc(false)
    end
    attempt() = space == ABI.SPACE.device ? allocate_on_device(bytes) :
                allocate_on_host(space, bytes)
    try
        return attempt()
    catch error
        error isa Error && error.status === :out_of_memory || rethrow()
    end
    reclaim()
    return attempt()
end

"""
    CBX.reclaim()

Collects garbage, and gives all memory that is no longer used back to the driver. May wait for the
whole device. An allocation that runs out of memory does this by itself.
"""
function reclaim()
    release_passed()
    destroy_retired_rings()
    GC.gc()
    destroy_retired_rings()
    free_retired_blocks()
    for stream in @lock allocation_streams_lock collect(values(allocation_streams))
        check(cbx_stream_sync(stream))
    end
    check(cbx_trim())
end
