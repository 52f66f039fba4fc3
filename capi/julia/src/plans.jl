# Plans: copies that are checked once and launched many times.

# Storages of one type, as they were when the library was given their addresses.
mutable struct Places{T}
    const storages::Vector{T}
    const places::Vector{Tuple{UInt,Int}}
end

# The memory behind some arrays. It is grouped by type, so that checking it takes one dispatch for
# each type and allocates nothing.
struct Anchors
    roots::Vector{Any}
    groups::Vector{Places}
    foreign::Any
end

place_of(storage) = (address(storage), length(storage))

# The package's own arrays stay where they are, unless they are a mapping's.
can_move(storage) = !(storage isa Scalar || storage isa OwnArray && storage.block.owner === nothing)

function Anchors(arrays)
    roots, groups, seen = Any[], IdDict{DataType,Places}(), Base.IdSet{Any}()
    for array in arrays
        array === nothing && continue
        owner = storage(array)
        owner in seen && continue
        push!(seen, owner)
        push!(roots, owner)
        can_move(owner) || continue
        group = get!(() -> Places(typeof(owner)[], Tuple{UInt,Int}[]), groups, typeof(owner))
        push!(group.storages, owner)
        push!(group.places, place_of(owner))
    end
    foreign = findfirst(is_foreign, roots)
    return Anchors(roots, collect(values(groups)), foreign === nothing ? nothing : roots[foreign])
end

function check_unmoved(group::Places, since::String)
    for (storage, place) in zip(group.storages, group.places)
        place_of(storage) === place ||
            refuse(0, "a ", typeof(storage), " has been resized since ", since)
    end
end

function check_unmoved(anchors::Anchors, since::String)
    for group in anchors.groups
        check_unmoved(group, since)
    end
end

"""
    CBX.Plan(dst, src; stream, options...)

The copy that `CBX.copy!` would make, checked once, for `CBX.launch!`. The plan keeps its arrays
alive. Here the stream only names the device.
"""
mutable struct Plan
    const handle::Handle
    const anchors::Anchors
    const waits::Waits

    function Plan(job::Job, stream, options::Options)
        used = stream_of(job, stream)
        plan = on_stream(used) do
            anchors = Anchors(push!(arrays_of(job), options.fresh))
            waits = waits_for(job, options)
            made = GC.@preserve anchors with_handle(used) do raw
                plan_job(job, raw_options(options, job, raw), raw)
            end
            new(made, anchors, waits)
        end
        return when_collected(it -> cbx_plan_destroy(it.handle), plan)
    end
end

function plan_job(job::Pairs, options::ABI.Options, stream::Handle)
    has_strided_items(job) && return with_views(job) do dsts, srcs, count
        result_of(cbx_plan_create_strided, Handle, dsts, srcs, count, options, stream)
    end
    return with_chunks(job) do chunks, count, _...
        result_of(cbx_plan_create, Handle, chunks, count, options, stream)
    end
end

function plan_job(job::Tensors, options::ABI.Options, stream::Handle)
    return with_views(job) do dsts, srcs, count
        result_of(cbx_plan_create_indexed_views, Handle, dsts, srcs, count,
                  raw_indices_or_null(job.indices), options, stream)
    end
end

plan_job(job::DeviceList, options::ABI.Options, stream::Handle) =
    result_of(cbx_plan_create_device_list, Handle, handle_at(job.chunks), handle_at(job.count),
              length(job.chunks), options, stream)

Plan(dst, src; stream = nothing, options...) =
    Plan(pairs_of(dst, src), stream, Options(; options...))

"""
    CBX.indexed_plan(dst, src, [indices]; stream, options...) -> CBX.Plan

A plan for `CBX.copy_indexed!`. With `indices` they are fixed, and a launch gives none. Without,
each launch gives its own.
"""
indexed_plan(dst, src, indices::Union{Indices,Nothing} = nothing; stream = nothing, options...) =
    Plan(tensors_of(dst, src, indices), stream, Options(; options...))

"A `CBX.Plan` for `CBX.unsafe_copy_device_list!`."
unsafe_device_list_plan(chunks; count = nothing, stream = nothing, options...) =
    Plan(DeviceList(chunks, count), stream, Options(; options...))

Base.show(io::IO, plan::Plan) = print(io, "CBX.Plan over ", length(plan.anchors.roots), " arrays")

"""
    CBX.launch!(plan, [indices]; stream) -> CBX.Report

Queues a plan's copy of the data as it is then. An indexed plan takes `indices` unless its own are
fixed, and no other does.
"""
function launch!(plan::Plan, indices::Union{Indices,Nothing} = nothing; stream = nothing)
    return submit(stream_of(plan, indices, stream), (plan, indices), plan.waits) do raw, report
        check_unmoved(plan.anchors, "the plan was made")
        indices === nothing ? cbx_plan_launch(plan.handle, report, raw) :
        cbx_plan_launch_indexed(plan.handle, raw_indices(indices), report, raw)
    end
end

function stream_of(plan::Plan, indices::Union{Indices,Nothing}, stream)
    used = stream_for(plan.anchors.foreign, stream)
    return indices === nothing ? used : stream_among(used, arrays_of(indices))
end

function explain(plan::Plan, indices::Union{Indices,Nothing} = nothing; stream = nothing)
    return GC.@preserve plan indices explanation(stream_of(plan, indices, stream)) do raw, answer...
        check_unmoved(plan.anchors, "the plan was made")
        cbx_plan_explain(plan.handle, raw_indices_or_null(indices), raw, answer...)
    end
end
