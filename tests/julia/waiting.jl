# What happens while a stream is held up. Needs the CUDA back end and two threads.
using CBX, Test

include("driver.jl")

const word = PinnedArray(UInt32[0])

# Runs `f(open)` while the stream waits. A deadlock in the collector would stop every task, so the
# deadline is the process's alarm.
function with_closed_gate(f, stream)
    ticket, context = word[1] + 0x1, Ref(C_NULL)
    context_of, wait_value = driver("cuStreamGetCtx", 9020), driver("cuStreamWaitValue32", 11070)
    push, pop = driver("cuCtxPushCurrent", 4000), driver("cuCtxPopCurrent", 4000)
    succeeded(@ccall $context_of(stream.handle::Ptr{Cvoid}, context::Ref{Ptr{Cvoid}})::Cint)
    succeeded(@ccall $push(context[]::Ptr{Cvoid})::Cint)
    succeeded(@ccall $wait_value(stream.handle::Ptr{Cvoid}, word::Ptr{UInt32}, ticket::UInt32,
                                 0::UInt32)::Cint)
    succeeded(@ccall $pop(context::Ref{Ptr{Cvoid}})::Cint)
    @ccall alarm(120::Cuint)::Cuint
    try
        f(() -> word[1] = ticket)
    finally
        word[1] = ticket
    end
end

function with_pinned(f, array::Array)
    register = CBX.find_function(CBX.open_library(), :host_register)
    unregister = CBX.find_function(CBX.open_library(), :host_unregister)
    succeeded(@ccall $register(array::Ptr{Cvoid}, sizeof(array)::Csize_t)::Cint)
    try
        f()
    finally
        succeeded(@ccall $unregister(array::Ptr{Cvoid})::Cint)
    end
end

@noinline function copy_from_garbage(dst, stream)
    list = [collect(1:1000)]
    weak = WeakRef(list[1])
    CBX.copy!([dst], list; stream, order = :stream)
    empty!(list)
    return weak
end

@noinline function make_garbage()
    device, pinned = DeviceArray{Int}(undef, 1000), PinnedArray{Int}(undef, 12345)
    return WeakRef(device.block), WeakRef(pinned.block), pointer(pinned)
end

@testset "behind a closed gate" begin
    stream, device = CBX.Stream(), DeviceArray(zeros(Int, 1000))
    CBX.warm_up(stream)

    @testset "arrays stay rooted, and then go with no further call" begin
        with_closed_gate(stream) do open
            weak = copy_from_garbage(device, stream)
            sleep(3 * CBX.WATCH_SECONDS)
            GC.gc()
            @test (() -> weak.value !== nothing)() && !CBX.isdone(stream)
            open()
            @test timedwait(() -> isempty(CBX.pending.work), 60) == :ok
            GC.gc()
            @test weak.value === nothing
        end
        @test Array(device) == 1:1000
    end

    @testset "other tasks of the thread run" begin
        host = zeros(Int, 1000)
        with_closed_gate(stream) do open
            tasks = [@async(CBX.synchronize(stream)), @async(CBX.copy!(host, device; stream))]
            yield()
            @test all(istaskstarted, tasks) && !any(istaskdone, tasks)
            open()
            foreach(wait, tasks)
        end
        @test host == 1:1000
    end

    @testset "an Array that has been pinned is finished with on return" begin
        whole = zeros(Int, 1000)
        # Few arrays are asked about, and many are read during the call.
        few, many = ([view(whole, it) for it in Iterators.partition(1:1000, n)] for n in (500, 10))
        with_pinned(whole) do
            for parts in (few, many), planned in (false, true)
                slots = [view(device, parentindices(it)...) for it in parts]
                move(dst, src) = planned ? CBX.launch!(CBX.Plan(dst, src); stream) :
                                 CBX.copy!(dst, src; stream)
                expected = rand(Int, 1000)
                whole .= expected
                move(slots, parts)
                whole .= 0
                move(parts, slots)
                @test whole == expected
            end
        end
    end

    @testset "garbage is collected while a thread waits inside the library" begin
        with_closed_gate(stream) do open
            entered = Threads.Atomic{Bool}(false)
            CBX.cbx_stream_sync(CBX.allocation_stream())  # compiles it
            waiting = Threads.@spawn (entered[] = true; CBX.cbx_stream_sync(stream.handle))
            while !entered[]
                GC.safepoint()
                Libc.systemsleep(0.01)
            end
            Libc.systemsleep(0.1)
            GC.gc(false)
            @test !istaskdone(waiting)
            open()
            @test fetch(waiting) == 0
        end
    end

    @testset "finalizers do not wait" begin
        with_closed_gate(stream) do _
            on_device, pinned, address = make_garbage()
            GC.gc()
            GC.gc()
            @test on_device.value === pinned.value === nothing && !CBX.isdone(stream)
            @test pointer(PinnedArray{Int}(undef, 12345)) == address
        end
        CBX.reclaim()
        @test isempty(CBX.retired_blocks)
    end

    @testset "each task has its own device" begin
        last = CBX.device_count() - 1
        there = fetch(@async (CBX.device!(last); DeviceArray([1, 2])))
        @test CBX.space(there).device == last && CBX.device() == 0
        @test Array(there) == [1, 2]
        back = [[0], [0]]
        CBX.copy!(back, [view(there, n:n) for n in 1:2]; stream, check = true)
        @test back == [[1], [2]]
    end
end
