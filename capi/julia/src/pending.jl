# Keeps objects reachable until a stream has passed the work that uses them.

struct Marker
    event::Handle
    device::Int32
end

mutable struct Pending
    const lock::ReentrantLock
    const work::Vector{Pair{Marker,Any}}
    const spare_events::Dict{Int32,Vector{Handle}}
    sweep_at::Int
    watched::Bool
end

const FIRST_SWEEP = 32
const WATCH_SECONDS = 0.05

const pending = Pending(ReentrantLock(), [], Dict(), FIRST_SWEEP, false)

spare_events(device::Int32) = get!(Vector{Handle}, pending.spare_events, device)

# An event at the end of the stream; nothing if the thread's context cannot make one for it.
function mark(stream)
    device = with_handle(raw -> result_of(cbx_stream_device, Int32, raw), stream)
    event = @lock pending.lock let spare = spare_events(device)
        isempty(spare) ? C_NULL : pop!(spare)
    end
    if event == C_NULL
        made = Ref(C_NULL)
        cbx_device_select(device) == 0 && cbx_event_create(made) == 0 || return nothing
        event = made[]
    end
    status = let event = event
        with_handle(raw -> cbx_event_record(event, raw), stream)
    end
    status == 0 && return Marker(event, device)
    cbx_event_destroy(event)
    return nothing
end

recycle(marker::Marker) = @lock pending.lock push!(spare_events(marker.device), marker.event)

function keep_until_passed(@nospecialize(objects), stream)
    marker = mark(stream)
    if marker === nothing
        GC.@preserve objects wait_until(() -> isdone(stream))
        return
    end
    @lock pending.lock begin
        push!(pending.work, Pair{Marker,Any}(marker, objects))
        # For a loop that never yields. The threshold doubles, so that sweeps cost O(1) a copy.
        length(pending.work) >= pending.sweep_at && release_passed()
        if !pending.watched
            pending.watched = true
            errormonitor(Threads.@spawn watch_pending())
        end
    end
    return
end

function release_passed()
    @lock pending.lock begin
        filter!(pending.work) do entry
            status = cbx_event_query(entry.first.event)
            status == ABI.ERROR.not_ready && return true
            # After an error the context runs nothing more, so the objects can go then too.
            status == 0 ? recycle(entry.first) : cbx_event_destroy(entry.first.event)
            return false
        end
        pending.sweep_at = max(FIRST_SWEEP, 2 * length(pending.work))
    end
    return
end

# For a program that makes no further call.
function watch_pending()
    while true
        sleep(WATCH_SECONDS)
        @lock pending.lock begin
            release_passed()
            pending.watched = !isempty(pending.work)
            pending.watched || return
        end
    end
end
