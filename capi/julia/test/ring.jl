@testset "ring" begin
    from, to = DeviceArray(collect(1:300)), PinnedArray(zeros(Int, 300))
    shorts = PinnedArray{Int16}(undef, 5)
    ring = CBX.Ring(capacity = 4)
    @test CBX.poll!(ring) === nothing
    @test_throws "no result has arrived" take!(ring; timeout = 0.001)

    payload = rand(UInt8, 400)
    CBX.push_copy!(ring, to, from; result = false, threads = 64)
    CBX.push_fill!(ring, shorts, -300; result = false)
    @test CBX.push_echo!(ring, payload) == 2
    @test length(ring.in_flight) == 2
    @test take!(ring; timeout = 30) == (ticket = 2, outcome = :done, data = payload)
    @test to == 1:300 && shorts == fill(-300, 5)
    @test isempty(ring.in_flight)

    # Both tasks are on one thread, and each fills or empties the ring while the other waits.
    pushing = @async foreach(n -> CBX.push_echo!(ring, UInt8[n]; timeout = 30), 1:40)
    @test [take!(ring; timeout = 30).data[1] for _ in 1:40] == 1:40
    wait(pushing)

    CBX.pause!(ring)
    foreach(n -> CBX.push_fill!(ring, to, n; result = false), 1:4)
    @test_throws "still full" CBX.push_echo!(ring, payload; timeout = 0)
    @test_throws "still has commands" CBX.drain(ring; timeout = 0.001)
    @test length(ring.in_flight) == 4
    CBX.resume!(ring)
    CBX.drain(ring; timeout = 30)
    @test to == fill(4, 300) && isempty(ring.in_flight)

    @test_throws "dst is pageable" CBX.push_copy!(ring, zeros(Int, 300), from)
    @test_throws "the payload is on the device" CBX.push_echo!(ring, from)
    CBX.stop!(ring; timeout = 30)
    @test CBX.info(ring)[(:state, :completed)] == (state = :stopped, completed = 47)
    @test_throws "owes no result" take!(ring)
    close(ring)
    @test_throws "closed" CBX.info(ring)

    abandon() = (CBX.Ring(); nothing)
    abandon()
    CBX.reclaim()
    @test isempty(CBX.ring_arrays)
end
