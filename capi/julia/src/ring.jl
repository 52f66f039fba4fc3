# Rings that run the built-in kernel. Timeouts are in seconds.

const InFlight = Vector{Pair{UInt64,Any}}

# The arrays of each ring's commands, by ticket. They are held here because a ring that has been
# collected runs on until it is destroyed.
const ring_arrays = Dict{Handle,InFlight}()
const ring_arrays_lock = ReentrantLock()

"""
    CBX.Ring(; capacity, max_size, buffer_size, threads, idle)

Commands for a resident kernel, and their results, with no driver call. A ring is ordered with no
stream. The keywords are those of `cbx_ring_options`, with `idle` in seconds; `Inf` never parks.
`close` frees the ring, and may wait for the whole device.
"""
mutable struct Ring
    handle::Handle
    const lock::ReentrantLock
    const in_flight::InFlight
    capacity::Int
    const reply::Vector{UInt8}

    function Ring(; capacity = 0, max_size = 0, buffer_size = 0, threads = 0, idle = nothing)
        destroy_retired_rings()
        idle_us = idle === nothing ? 0 : microseconds(idle)
        options = ABI.RingOptions(sizeof(ABI.RingOptions), capacity, max_size, buffer_size, threads,
                                  0, idle_us, C_NULL, C_NULL)
        select_device()
        ring = new(result_of(cbx_ring_create, Handle, options), ReentrantLock(), [], 0, [])
        @lock ring_arrays_lock ring_arrays[ring.handle] = ring.in_flight
        when_collected(it -> it.handle == C_NULL || retire(retired_rings, it.handle), ring)
        limits = raw_info(ring)
        ring.capacity = limits.capacity
        resize!(ring.reply, max(limits.max_size, ABI.RING.short))
        return ring
    end
end

microseconds(seconds::Real) = isinf(seconds) ? ABI.RING.forever : max(1, ceil(Int64, seconds * 1e6))

function destroy_ring(handle::Handle)
    # Under the lock, so that a new ring at the same address keeps its entry.
    @lock ring_arrays_lock begin
        check(cbx_ring_destroy(handle))
        empty!(pop!(ring_arrays, handle))
    end
    return
end

destroy_retired_rings() = foreach(destroy_ring, take_all!(retired_rings))

function Base.close(ring::Ring)
    @lock ring.lock begin
        handle, ring.handle = ring.handle, C_NULL
        handle == C_NULL || destroy_ring(handle)
    end
    return
end

Base.isopen(ring::Ring) = ring.handle != C_NULL
Base.show(io::IO, ring::Ring) = print(io, "CBX.Ring(", isopen(ring) ? "open" : "closed", ")")

function with_ring(f::F, ring::Ring) where {F}
    @lock ring.lock begin
        isopen(ring) || refuse(0, "the ring is closed")
        return GC.@preserve ring f(ring.handle)
    end
end

function raw_info(ring::Ring)
    held = output(ABI.RingInfo)
    with_ring(handle -> check(cbx_ring_get_info(handle, held)), ring)
    return held[]
end

"The fields of `cbx_ring_info` as a named tuple, with a `state` such as `:running`."
function info(ring::Ring)
    raw = raw_info(ring)
    return merge((state = name_of(ABI.RING_STATE, raw.state),), numbers_of(raw, 2))
end

function release_before!(ring::Ring, ticket::Integer)
    while !isempty(ring.in_flight) && first(ring.in_flight).first < ticket
        popfirst!(ring.in_flight)
    end
end

timed_out(what::String, timeout) = throw(Error(:timeout, "$what after $timeout s"))

function push_command!(ring::Ring, opcode::Int, payload, @nospecialize(arrays);
                       independent::Bool = false, result::Bool = true, threads::Integer = 1,
                       timeout::Real = Inf)
    flags = independent * ABI.RING.independent | !result * ABI.RING.no_result
    bytes = bytes_of(payload)
    room = opcode == ABI.RING.echo ? min(bytes, typemax(UInt32)) : 0
    ticket = Ref{UInt64}(0)
    pushed = GC.@preserve payload arrays wait_until(timeout) do
        with_ring(ring) do handle
            command = ABI.RingCommand(handle_at(payload), bytes, opcode, flags, threads, room)
            is_ready(cbx_ring_push(handle, command, 1, 0, ticket)) || return false
            arrays === nothing || push!(ring.in_flight, Pair{UInt64,Any}(ticket[], arrays))
            # A command holds its room until it has run.
            release_before!(ring, Int(ticket[]) + 1 - ring.capacity)
            return true
        end
    end
    pushed || timed_out("the ring is still full", timeout)
    return Int(ticket[])
end

function check_reachable(array, name::String)
    check_dense(array, name)
    is_pageable(storage(array)) &&
        refuse(0, "$name is pageable; the kernel needs device, managed or pinned memory")
    return
end

"""
    CBX.push_echo!(ring, payload; independent = false, result = true, timeout = Inf) -> ticket

Pushes a command whose result is the bytes of `payload`, a contiguous host array or a `Ref`. Tickets
count from 0. While the ring is full the task waits, and others run.
"""
function push_echo!(ring::Ring, payload; keywords...)
    check_dense(payload, "the payload")
    is_pageable(storage(payload)) || storage(payload) isa HostArray ||
        refuse(0, "the payload is on the device, and must be in host memory")
    return push_command!(ring, ABI.RING.echo, payload, nothing; keywords...)
end

"""
    CBX.push_copy!(ring, dst, src; threads = 1, ...) -> ticket

Pushes a copy between contiguous device, pinned or managed arrays, which stay rooted until it has
run. The other keywords are those of `CBX.push_echo!`.
"""
function push_copy!(ring::Ring, dst, src; keywords...)
    check_pair(dst, src)
    check_reachable(dst, "dst")
    check_reachable(src, "src")
    return push_command!(ring, ABI.RING.copy, Ref(chunk_of(dst, src)), (dst, src); keywords...)
end

"As `CBX.push_copy!`, but sets every element of `dst`, of 1, 2, 4 or 8 bytes, to `value`."
function push_fill!(ring::Ring, dst, value; keywords...)
    check_reachable(dst, "dst")
    width = element_size(dst)
    width in (1, 2, 4, 8) || refuse(0, "dst has elements of $width bytes, and not of 1, 2, 4 or 8")
    elements = fill!(Vector{eltype(dst)}(undef, 8 ÷ width), value)
    pattern = GC.@preserve elements unsafe_load(Ptr{UInt64}(pointer(elements)))
    payload = Ref(ABI.RingFill(handle_at(dst), pattern, bytes_of(dst)))
    return push_command!(ring, ABI.RING.fill, payload, dst; keywords...)
end

"Takes the oldest result, `(; ticket, outcome, data)`, or returns `nothing` if it has not arrived."
function poll!(ring::Ring)
    return with_ring(ring) do handle
        held = Ref{ABI.RingResult}()
        is_ready(cbx_ring_poll(handle, held, ring.reply, length(ring.reply))) || return nothing
        it = held[]
        release_before!(ring, it.ticket + 1)
        return (ticket = Int(it.ticket), outcome = name_of(ABI.RING_OUTCOME, it.outcome),
                data = ring.reply[1:it.size])
    end
end

"""
    take!(ring::CBX.Ring; timeout = Inf) -> (; ticket, outcome, data)

Waits for the oldest result and takes it. Other tasks run meanwhile.
"""
function Base.take!(ring::Ring; timeout::Real = Inf)
    taken = Ref{Any}(nothing)
    arrived = wait_until(timeout) do
        (taken[] = poll!(ring)) === nothing || return true
        now = raw_info(ring)
        now.state == ABI.RING_STATE.stopped && now.results_owed == 0 &&
            throw(Error(:timeout, "the ring is stopped, and owes no result"))
        return false
    end
    arrived || timed_out("no result has arrived", timeout)
    return taken[]::@NamedTuple{ticket::Int, outcome::Symbol, data::Vector{UInt8}}
end

# The longest that a wait inside the library keeps the thread from other tasks.
const SLICE_MICROSECONDS = 200

function wait_in_slices(call::F, ring::Ring, timeout::Real, enough::UInt64) where {F}
    finished = wait_until(timeout) do
        with_ring(ring) do handle
            status = call(handle, SLICE_MICROSECONDS)
            status == ABI.ERROR.timeout || check(status)
            completed = raw_info(ring).completed
            release_before!(ring, completed)
            return status == 0 || completed > enough
        end
    end
    finished || timed_out("the ring still has commands to run", timeout)
    return
end

"Waits until every command that has been pushed so far has run. Takes a `timeout`."
drain(ring::Ring; timeout::Real = Inf) =
    wait_in_slices(cbx_ring_drain, ring, timeout, raw_info(ring).pushed)

"Refuses new commands for good, drains the ring and sends its kernel away. Takes a `timeout`."
stop!(ring::Ring; timeout::Real = Inf) =
    wait_in_slices(cbx_ring_stop, ring, timeout, typemax(UInt64))

"Sends the kernel off the GPU until `CBX.resume!`. The thread waits for the commands it has begun."
pause!(ring::Ring; timeout::Real = Inf) =
    with_ring(handle -> check(cbx_ring_pause(handle, microseconds(timeout))), ring)

"Undoes one `CBX.pause!`."
resume!(ring::Ring) = with_ring(handle -> check(cbx_ring_resume(handle)), ring)
