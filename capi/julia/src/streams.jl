# Streams and events, and waiting for them without holding up other tasks.

"""
    CBX.Stream()

A stream on the task's device that does not block on the default stream. Wherever a stream is taken,
so is a `CuStream`, a raw `cudaStream_t` as a pointer or an integer, or `nothing` for the default.
"""
mutable struct Stream
    const handle::Handle

    function Stream()
        select_device()
        stream = new(result_of(cbx_stream_create, Handle))
        return when_collected(it -> cbx_stream_destroy(it.handle), stream)
    end
end

# The extension for CUDA.jl adds methods to these three.
handle(stream::Stream) = stream.handle
handle(stream::Union{Ptr,Integer}) = Handle(UInt(stream))
handle(::Nothing) = C_NULL
is_capturing(stream) = false
on_stream(f, stream) = f()

function with_handle(f::F, stream) where {F}
    select_device()
    return GC.@preserve stream f(handle(stream))
end

# A sleep lasts a millisecond or more, which is far longer than most copies take.
const SPIN_NANOSECONDS = 2_000_000

# False if `timeout` seconds pass first.
function wait_until(done::F, timeout::Real = Inf) where {F}
    start = time_ns()
    while !done()
        waited = time_ns() - start
        waited >= timeout * 1e9 && return false
        waited < SPIN_NANOSECONDS ? yield() : sleep(0.001)
    end
    return true
end

"""
    CBX.Event()

A point in a stream of the task's device. See `record!`, `isdone`, `synchronize` and `wait_event`.
"""
mutable struct Event
    const handle::Handle

    function Event()
        select_device()
        event = new(result_of(cbx_event_create, Handle))
        return when_collected(it -> cbx_event_destroy(it.handle), event)
    end
end

"Sets the event to the end of the work that is in the stream now, and returns it."
function record!(event::Event, stream = nothing)
    GC.@preserve event with_handle(raw -> check(cbx_event_record(event.handle, raw)), stream)
    return event
end

"Makes later work in the stream wait for the event. The caller does not wait."
function wait_event(stream, event::Event)
    GC.@preserve event with_handle(raw -> check(cbx_stream_wait_event(raw, event.handle)), stream)
end

"Whether a stream has finished its work, or an event has been reached."
isdone(stream = nothing) = with_handle(raw -> is_ready(cbx_stream_query(raw)), stream)
isdone(event::Event) = GC.@preserve event is_ready(cbx_event_query(event.handle))

"""
    CBX.synchronize([stream or event])

Waits for the work that is in a stream now, or for an event. Other tasks and the garbage collector
run meanwhile.
"""
function synchronize(stream = nothing)
    if !isdone(stream)
        # Unlike a default stream, an event stays the same if the task moves to another thread.
        marker = mark(stream)
        if marker === nothing
            wait_until(() -> isdone(stream))
        else
            try
                wait_until(() -> is_ready(cbx_event_query(marker.event)))
            finally
                recycle(marker)
            end
        end
    end
    release_passed()
    return
end

function synchronize(event::Event)
    wait_until(() -> isdone(event))
    release_passed()
    return
end

"Loads cbx's kernels and allocates its first staging, so that no later copy has to."
warm_up(stream = nothing) = with_handle(raw -> check(cbx_warm_up(raw)), stream)
