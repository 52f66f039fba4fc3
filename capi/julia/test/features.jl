@testset "plans" begin
    host, device = zeros(Int, 6), DeviceArray{Int}(undef, 6)
    whole = CBX.Plan(device, host)
    strided = CBX.Plan(view(device, 1:3), view(host, 6:-2:1))
    host .= 1:6
    @test !isempty(CBX.launch!(whole).routes)
    @test Array(device) == 1:6
    host .= -1:-1:-6
    @test !isempty(CBX.explain(strided)) && Array(device) == 1:6
    CBX.launch!(strided)
    @test Array(device) == [-6, -4, -2, 4, 5, 6]
    resize!(host, 1000)
    @test_throws "resized since the plan was made" CBX.launch!(whole)

    many = CBX.Plan([DeviceArray([0]) for _ in 1:20], [[n] for n in 1:20])
    allocated(anchors) = @allocated CBX.check_unmoved(anchors, "")
    allocated(many.anchors)
    @test allocated(many.anchors) == 0
end

@testset "indexed blocks" begin
    keys = reshape(collect(1:10), 2, 5)
    pools = [DeviceArray(zeros(Int, 2, 3)) for _ in 1:2]
    CBX.copy_indexed!(pools, [keys, -keys], CBX.Indices(dst = [3, 1], src = [1, 5]))
    @test Array(pools[2]) == -[9 0 1; 10 0 2]

    plan = CBX.indexed_plan(pools[1], view(keys, :, 1:2:5))
    CBX.launch!(plan, CBX.Indices(src = 2:3))
    @test !isempty(CBX.explain(plan, CBX.Indices(src = [1, 1])))
    @test !isempty(CBX.explain(pools[1], keys, CBX.Indices(src = [1, 1])))
    @test_throws CBX.Error CBX.explain(plan)
    @test Array(pools[1]) == [5 9 1; 6 10 2]
    @test_throws CBX.Error CBX.launch!(plan, CBX.Indices(src = [0]))

    status = PinnedArray(UInt32[0])
    indices = CBX.device_indices(; src = DeviceArray(Int32[2, 0, 7]), status)
    CBX.copy_indexed!(pools[2], pools[1], indices)
    @test Array(pools[2]) == [1 5 -1; 2 6 -2]
    @test status == [1]

    @test_throws "1 indices for dst, and 2 for src" CBX.Indices(dst = [1], src = [1, 2])
    CBX.copy_indexed!(pools[1], view(keys, 2:-1:1, 5:-1:1), CBX.Indices(src = [1, 2, 5]))
    @test Array(pools[1]) == [10 8 2; 9 7 1]
    @test_throws "blocks of size (2,), and src of (1,)" CBX.indexed_plan(pools[1], keys[1:1, :])
end

@testset "columns of indices" begin
    from, to = DeviceArray(10:10:50), DeviceArray{Int}(undef, 5)
    moved(indices) = (fill!(to, 0); CBX.copy_indexed!(to, from, indices); Array(to))
    narrow, wide = Int32[4 1 2; 1 2 0], Int64[1 2 3; 3 4 1]
    @test moved(CBX.Indices(dst = view(narrow, 1, :), src = view(wide, 2, :))) == [40, 10, 0, 30, 0]
    first, last = view(DeviceArray(narrow), 1, :), view(DeviceArray(wide), 2, 3:-1:1)
    @test moved(CBX.device_indices(dst = first, src = last)) == [0, 50, 40, 0, 20]
    @test moved(CBX.device_indices(dst = last, src = first)) == [0, 50, 0, 30, 20]
    @test_throws "nor one line" CBX.device_indices(src = view(wide, :, 1:2:3))
    @test_throws "nor one line" CBX.device_indices(src = view([1], StepRangeLen(1, 0, 3)))
end

@testset "fixed indices" begin
    field, halo = DeviceArray(1:1000), PinnedArray{Int}(undef, 500)
    border = mod1.(7 .* (1:500), 1000)
    launched(plan) = (CBX.launch!(plan); CBX.synchronize(); halo)
    plan = CBX.indexed_plan(halo, field, CBX.Indices(src = border))
    @test launched(plan) == border
    copyto!(field, collect(-1:-1:-1000))
    @test !isempty(CBX.explain(plan)) && halo == border
    @test launched(plan) == -border
    @test_throws "indices are fixed" CBX.launch!(plan, CBX.Indices(src = [1]))
    @test_throws "out of range" CBX.indexed_plan(halo, field, CBX.Indices(src = [1, 1001]))

    offsets = DeviceArray(Int32[0, 0])
    plan = CBX.indexed_plan(halo, field, CBX.device_indices(src = offsets))
    @test any(root -> root === offsets, plan.anchors.roots)
    copyto!(offsets, Int32[8, 1])
    @test launched(plan)[1:2] == [-9, -2]
end

@testset "device lists" begin
    data = DeviceArray([1, 2, 3, 4])
    GC.@preserve data begin
        at(n) = pointer(data) + 8 * (n - 1)
        chunks = DeviceArray([CBX.Chunk(at(1), at(4), 8), CBX.Chunk(at(2), at(3), 8)])
        CBX.unsafe_copy_device_list!(chunks; count = DeviceArray([1]))
        @test Array(data) == [4, 2, 3, 4]
        CBX.launch!(CBX.unsafe_device_list_plan(chunks))
        @test Array(data) == [4, 3, 3, 4]
    end
end

@testset "mapping" begin
    input, output = [1, 2, 3], [0, 0, 0]
    mapping = CBX.Mapping([input => :to, CBX.Variable(output, :from; alignment = 256),
                           Ref(42) => :value]; table = true, route = :coalesce)
    @test mapping.report.transfers == 1
    entries = Array(mapping.table)
    @test entries[2:3] == [UInt(pointer(mapping[2])), 42] && entries[2] % 256 == 0
    @test Array(mapping[1]) == [1, 2, 3]
    input .= 4:6
    CBX.update!(mapping, :to, [1])
    CBX.copy!(mapping[2], mapping[1])
    CBX.unmap!(mapping)
    @test output == 4:6
    @test_throws "unmapped" Array(mapping[1])
    @test_throws "has ended" CBX.unmap!(mapping)

    CBX.Mapping([CBX.Variable(input, :tofrom; mode = :deferred)]) do mapped
        copyto!(mapped[1], [7, 8, 9])
    end
    CBX.synchronize()
    @test input == 7:9
    @test_throws "given up" CBX.Mapping([input => :tofrom]) do mapped
        copyto!(mapped[1], [0, 0, 0])
        error("given up")
    end
    @test input == 7:9
    @test_throws "item 1: the variable is not contiguous" CBX.Mapping([view(input, 1:2:3) => :to])
end

@testset "spaces" begin
    device = DeviceArray([1])
    @test CBX.space(device) == (space = :device, device = 0)
    @test CBX.space([1]) == (space = :pageable, device = nothing)
    @test CBX.space(PinnedArray([1])).space == :pinned
    @test CBX.space(ManagedArray([1])).space == :managed
    @test CBX.can_use(0, device) == :native
    capabilities = CBX.capabilities()
    @test :async in capabilities.routes && !isempty(capabilities.name)
    @test CBX.can_use(:host, :device) == (capabilities.backend == :host ? :native : :none)
end

@testset "settings" begin
    @test CBX.version().major == 1
    @test haskey(CBX.counters(), :scratch_bytes)
    @test "CBX_LIBRARY" in CBX.setting_names()
    CBX.setting!("CBX_THREADS", 3)
    @test CBX.setting("CBX_THREADS")[(:value, :origin)] == (value = "3", origin = :call)
    CBX.setting!("CBX_THREADS", nothing)
    @test CBX.setting("CBX_THREADS").origin != :call
    @test_throws "many" CBX.setting!("CBX_THREADS", "many")
end
