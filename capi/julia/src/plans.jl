# Plans: copies that are checked once and launched many times.

# The memory behind some arrays, as it was when the library was given their addresses.
struct Anchors
    storages::Vector{Any}
    places::Vector{Tuple{UInt,Int}}
end

place_of(storage) = (address(storage), length(storage))

function Anchors(arrays)
    distinct = IdDict{Any,Nothing}(storage(it) => nothing for it in arrays if it !== nothing)
    storages = collect(Any, keys(distinct))
    return Anchors(storages, Tuple{UInt,Int}[place_of(it) for it in storages])
end

function check_unmoved(anchors::Anchors, since::String)
    for (storage, place) in zip(anchors.storages, anchors.places)
        place_of(storage)::Tuple{UInt,Int} == place ||
            refuse(0, "a ", typeof(storage), " has been resized since ", since)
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
    const waits::Bool

    function Plan(job::Job, stream, options::Options)
        used = stream_of(job, stream)
        plan = on_stream(used) do
            anchors = Anchors(Any[destinations(job); sources(job); Any[options.fresh]])
            raw = raw_options(options)
            made = GC.@preserve anchors with_handle(it -> plan_job(job, raw, it), used)
            new(made, anchors, fills_at_once(options, destinations(job)))
        end
        return when_collected(it -> cbx_plan_destroy(it.handle), plan)
    end
end

function plan_job(job::Pairs, options::ABI.Options, stream::Handle)
    count = length(job.dsts)
    all_dense(job) &&
        return result_of(cbx_plan_create, Handle, chunks_of(job), count, options, stream)
    return result_of(cbx_plan_create_strided, Handle, views_of(job.dsts), views_of(job.srcs), count,
                     options, stream)
end

plan_job(job::Tensors, options::ABI.Options, stream::Handle) =
    result_of(cbx_plan_create_indexed, Handle, tensor_pairs(job), length(job.dsts), options, stream)

plan_job(job::DeviceList, options::ABI.Options, stream::Handle) =
    result_of(cbx_plan_create_device_list, Handle, handle_at(job.chunks), handle_at(job.count),
              length(job.chunks), options, stream)

Plan(dst, src; stream = nothing, options...) =
    Plan(pairs_of(dst, src), stream, Options(; options...))

"A `CBX.Plan` for `CBX.copy_indexed!`, which takes new indices at each launch."
indexed_plan(dst, src; stream = nothing, options...) =
    Plan(tensors_of(dst, src, nothing), stream, Options(; options...))

"A `CBX.Plan` for `CBX.unsafe_copy_device_list!`."
unsafe_device_list_plan(chunks; count = nothing, stream = nothing, options...) =
    Plan(DeviceList(chunks, count), stream, Options(; options...))

Base.show(io::IO, plan::Plan) = print(io, "CBX.Plan over ", length(plan.anchors.places), " arrays")

"""
    CBX.launch!(plan, [indices]; stream) -> CBX.Report

Queues a plan's copy of the data as it is then. An indexed plan takes `indices`, and no other does.
"""
function launch!(plan::Plan, indices::Union{Indices,Nothing} = nothing; stream = nothing)
    used = stream_among(stream, plan.anchors.storages)
    indices === nothing || (used = stream_among(used, arrays_of(indices)))
    return submit(used, (plan, indices), plan.waits) do raw, report
        check_unmoved(plan.anchors, "the plan was made")
        indices === nothing ? cbx_plan_launch(plan.handle, report, raw) :
        cbx_plan_launch_indexed(plan.handle, raw_indices(indices), report, raw)
    end
end
