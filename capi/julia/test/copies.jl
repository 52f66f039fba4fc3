@testset "lists" begin
    host = [fill(n, 7) for n in 1:200]
    block = DeviceArray{Int}(undef, 8, 200)
    parts = [view(block, 1:7, n) for n in 1:200]
    calls = CBX.counters().calls
    report = CBX.copy!(parts, host; route = :coalesce, fresh = block)
    @test CBX.counters().calls == calls + 1
    @test (report.routes, report.runs, report.coalesced_chunks) == ([:coalesce], 1, 200)

    back = [zeros(Int, 7) for _ in host]
    @test occursin("200", CBX.explain(back, parts))
    @test back[1] == zeros(7)
    CBX.copy!(back, parts)
    @test back == host
    @test isempty(CBX.copy!([], []).routes)

    pair, scalar = [(Int8(1), 2.0)], Ref(0)
    on_device = DeviceArray{Tuple{Int8,Float64}}(undef, 1)
    CBX.copy!((on_device, scalar), (pair, view(block, 1, 9)))
    @test scalar[] == 9
    @test Array(on_device) == pair
end

@testset "other kinds of list" begin
    device = (u = DeviceArray([0]), v = DeviceArray([0]))
    CBX.copy!(device, (v = [2], u = [1]))
    @test map(Array, device) == (u = [1], v = [2])
    host = [[10row + column] for row in 1:2, column in 1:3]
    grid = map(it -> DeviceArray([0]), host)
    CBX.copy!(grid, host)
    @test Array.(grid) == host

    block, back = DeviceArray(1:8), zeros(Int, 8)
    dsts = [view(back, range) for range in (1:1:2, 3:2:5, 1:1:0, 7:1:8)]
    srcs = [view(block, range) for range in (7:8, 1:2, 1:0, 3:4)]
    @test !isempty(CBX.explain(dsts, srcs)) && iszero(back)
    CBX.copy!(dsts, srcs)
    @test back == [7, 8, 1, 0, 2, 0, 3, 4]
end

@testset "a few strided items in a long list" begin
    block = DeviceArray(zeros(Int, 2, 100))
    parts = [view(block, :, n) for n in 1:100]
    host = AbstractVector{Int}[n % 30 == 0 ? view([n, 0, -n], 1:2:3) : [n, -n] for n in 1:100]
    whole = unsafe_wrap(DeviceArray{Int}, pointer(block), (2,))
    for item in (60, 61)
        @test_throws "view $(item - 1)" CBX.copy!(setindex!(Any[parts...], whole, item), host;
                                                  check = true)
        @test_throws "item $item: " CBX.copy!(setindex!(Any[parts...], block, item), host)
    end
    @test iszero(Array(block))
    calls = CBX.counters().calls
    CBX.copy!(parts, host)
    @test CBX.counters().calls == calls + 1
    @test Array(block) == [1, -1] .* permutedims(1:100)
    fill!(block, 0)
    CBX.launch!(CBX.Plan(parts, host))
    @test Array(block) == [1, -1] .* permutedims(1:100)
end

@testset "promises" begin
    promised(arrays) = CBX.name_of(CBX.ABI.SPACE,
                                   CBX.promise(CBX.pairs_of(arrays, arrays).lists.to, C_NULL))
    own, pinned = [DeviceArray([n]) for n in 1:2], [PinnedArray([0]) for _ in 1:2]
    wrapped = unsafe_wrap(DeviceArray{Int}, pointer(own[2]), (1,))
    @test (promised(own), promised(pinned)) == (:device, :pinned)
    @test promised([own[1], wrapped]) == promised(Any[own[1], pinned[1]]) == :unknown
    CBX.copy!(pinned, own; check = true)
    CBX.synchronize()
    @test pinned == [[1], [2]]
end

@testset "faces and flat buffers" begin
    model = reshape(collect(1:60), 3, 4, 5)
    device, buffer, face = DeviceArray(model), zeros(Int, 24), zeros(Int, 4, 5)
    CBX.copy!(face, view(device, 2:2, :, :))
    @test face == model[2, :, :]
    CBX.copy!(view(buffer, 22:-1:3), view(device, 2:2, :, :))
    @test buffer == [0; 0; reverse(vec(face)); 0; 0]
    CBX.copy!(view(device, 1:1, :, :), view(buffer, 22:-1:3))
    model[1, :, :] = face
    @test Array(device) == model
end

@testset "strided views" begin
    model = zeros(Int, 6, 5, 4)
    device = DeviceArray(model)
    state = 2024
    below(limit) = (state = state * 48271 % 2147483647) % limit
    function any_range(extent)
        from, to = 1 + below(extent), 1 + below(extent)
        return from:(1+below(3))*(to < from ? -1 : 1):to
    end
    for round in 1:50
        to = map(any_range, size(model))
        source = reshape(collect(1000round .+ (1:120)), 6, 5, 4)
        from = map(reverse, to)
        model[to...] = source[from...]
        copyto!(view(device, to...), view(source, from...))
        @test Array(device) == model
    end
    @test Array(view(device, 2, :, :)) == model[2, :, :]

    matrix = reshape(collect(1:6), 2, 3)
    turned = DeviceArray(transpose(matrix))
    @test Array(turned) == transpose(matrix)
    back = zeros(Int, 2, 3)
    CBX.copy!(back, PermutedDimsArray(turned, (2, 1)))
    @test back == matrix
    CBX.copy!(reinterpret(UInt, back), reinterpret(UInt, reshape(turned, 2, 3)))
    @test vec(back) == vec(transpose(matrix))
end

@testset "Base's functions" begin
    device = DeviceArray(1:6)
    @test copyto!(zeros(Int, 8), device) == [1:6; 0; 0]
    @test copyto!(zeros(Int, 4), 2, device, 5, 2) == [0, 5, 6, 0]
    @test_throws BoundsError copyto!(zeros(Int, 5), device)
    duplicate, deep = copy(device), deepcopy(device)
    copyto!(view(device, 2:6), view(device, 1:5))
    @test collect(device) == [1, 1, 2, 3, 4, 5]
    @test Array(duplicate) == Array(deep) == 1:6
    @test similar(device, Float32, (2, 0)) isa DeviceArray{Float32,2}
    @test Array(DeviceArray(Int[])) == []
    @test repr(duplicate) == "[1, 2, 3, 4, 5, 6]"
    @test endswith(repr("text/plain", duplicate), "5\n 6")
    GC.@preserve duplicate begin
        @test Array(unsafe_wrap(DeviceArray{Int}, pointer(duplicate) + 8, (2,))) == [2, 3]
    end
    @test_throws "cannot be indexed" device[1]
    matrix = DeviceArray{Int}(undef, 3, 2)
    @test Array(copyto!(matrix, transpose([1 2 3; 4 5 6]))) == [1 4; 2 5; 3 6]
    @test copyto!(zeros(Int, 5), view(matrix, 1:2, :)) == [1, 2, 4, 5, 0]
    copyto!(view(matrix, 2:3, :), [7, 8, 9, 10])
    @test Array(matrix) == [1 4; 7 9; 8 10]
    @test Array(transpose(matrix)) == collect(matrix') == [1 7 8; 4 9 10]
    @test Array(DeviceArray([1im 2])') == [-1im; 2;;]
    @test Array(PermutedDimsArray(matrix, (2, 1))) == [1 7 8; 4 9 10]
    @test Array(reinterpret(UInt, matrix)) == [1 4; 7 9; 8 10]
    fill!(view(fill!(matrix, 3.0), 2:3, :), 5)
    @test Array(matrix) == [3 3; 5 5; 5 5]
    @test detect_ambiguities(CBX) == []

    for Host in (PinnedArray, ManagedArray)
        host = Host([6, 5, 4, 3, 2, 1])
        host[1] = 7
        @test copyto!(Host{Int}(undef, 6), copyto!(device, host)) == [7, 5, 4, 3, 2, 1]
        @test_throws BoundsError host[7]
    end
end

@testset "streams and events" begin
    one, other, event = CBX.Stream(), CBX.Stream(), CBX.Event()
    device, landed = DeviceArray{Int}(undef, 50), PinnedArray(zeros(Int, 50))
    CBX.warm_up(one)
    CBX.copy!(device, collect(1:50); stream = one.handle)
    CBX.wait_event(other, CBX.record!(event, UInt(one.handle)))
    CBX.copy!(landed, device; stream = other)
    CBX.synchronize(CBX.record!(event, other))
    @test landed == 1:50
    @test CBX.isdone(event) && CBX.isdone(one)
end

@testset "bad input" begin
    device, host = DeviceArray([1, 2, 3]), [0, 0, 0]
    @test_throws DimensionMismatch CBX.copy!(device, [1, 2])
    @test_throws "item 2: dst has size (3,), and src (2,)" CBX.copy!([host, device], [host, [1, 2]])
    @test_throws "dst lists 2 arrays, and src 1" CBX.copy!([device, device], [host])
    @test_throws "two lists" CBX.copy!(device, [host])
    @test_throws "elements of Int64, and src of Float64" CBX.copy!(device, zeros(3))
    @test_throws "item 1: src is a String" CBX.copy!([device], ["abc"])
    @test_throws "no strided memory" CBX.copy!(device, 1:3)
    @test_throws "no strided memory" CBX.copy!(device, view(host, [3, 1, 2]))
    @test_throws "read-only" CBX.copy!(codeunits("abc"), UInt8[1, 2, 3])
    @test_throws "choose from :auto, :stream" CBX.copy!(device, host; order = :soon)
    @test_throws "has size (2, 3), and src (3, 2)" CBX.copy!(zeros(2, 3), zeros(3, 2))
    @test_throws "has the names (:a,), and src (:b,)" CBX.copy!((a = device,), (b = host,))
    @test_throws "list of size (2, 3), and src (3, 2)" CBX.copy!(fill(host, 2, 3), fill(host, 3, 2))
    outside = [Base.unsafe_view(device, 1:1), Base.unsafe_view(device, 4:4)]
    @test_throws "item 2: dst reaches outside" CBX.copy!(outside, [[0], [0]])
    @test_throws "src reaches outside" CBX.copy!(host, Base.unsafe_view(device, 2:-1:0))
    @test_throws "overlap" CBX.copy!([device, device], [host, host]; check = true)
    @test_throws "not plain data" DeviceArray{String}(undef, 1)
    @test_throws OverflowError DeviceArray{Int}(undef, 2^40, 2^40)
    @test_throws "CBX.Error(:out_of_memory)" DeviceArray{Int}(undef, 2^55)
    @test_throws "no device 99" CBX.device!(99)
    @test Array(device) == [1, 2, 3]
end
