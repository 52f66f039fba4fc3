# Copies of arrays and of lists of them, and the way that all work reaches a stream.

"""
    CBX.Report

What one call did: the `routes` that it used, and its `transfers`, `batch_calls`, `kernel_launches`,
`runs`, `coalesced_chunks` and `staged_bytes`.
"""
struct Report
    routes::Vector{Symbol}
    transfers::Int
    batch_calls::Int
    kernel_launches::Int
    runs::Int
    coalesced_chunks::Int
    staged_bytes::Int
end

Report(raw::ABI.Report) = Report(route_names(raw.routes), raw.transfers, raw.batch_calls,
                                 raw.kernel_launches, raw.runs, raw.coalesced_chunks,
                                 raw.staged_bytes)

Base.@kwdef struct Options
    order::Symbol = :auto
    route::Symbol = :auto
    dst_space::Symbol = :unknown
    src_space::Symbol = :unknown
    check::Bool = false
    kernel::Bool = true
    fresh::Any = nothing
end

function raw_options(it::Options, report::Handle = C_NULL)
    it.fresh === nothing || check_dense(it.fresh, "fresh")
    return ABI.Options(sizeof(ABI.Options), code_of(ABI.ORDER, it.order, "order"),
                       code_of(ABI.SPACE, it.dst_space, "dst_space"),
                       code_of(ABI.SPACE, it.src_space, "src_space"),
                       code_of(ABI.ROUTE, it.route, "route"),
                       it.check * ABI.FLAG.check | !it.kernel * ABI.FLAG.no_kernel,
                       handle_at(it.fresh), it.fresh === nothing ? 0 : bytes_of(it.fresh), report)
end

# Whether the library may wait for the stream, to fill a destination before it returns.
fills_at_once(options::Options, dsts) =
    options.order !== :stream && any(it -> is_pageable(storage(it)), dsts)

# Runs `call(stream handle, report address)`, and keeps `roots` until the stream has passed it.
# The call is boxed so that this is compiled once, and not again for each pair of array types.
submit(@nospecialize(call), stream, @nospecialize(roots), waits::Bool) =
    submit_boxed(Ref{Any}(call), stream, Ref{Any}(roots), waits)

@noinline function submit_boxed(call::Ref{Any}, stream, roots::Ref{Any}, waits::Bool)
    # Under capture nothing runs, and a query would end the capture.
    live = !is_capturing(stream)
    # Waiting here lets other tasks run, and leaves the library only the copy itself to wait for.
    live && waits && synchronize(stream)
    report = output(ABI.Report)
    try
        GC.@preserve roots report on_stream(stream) do
            with_handle(raw -> check(call[](raw, pointer_from_objref(report))::Int32), stream)
        end
    catch error
        live && error isa Error && error.status === :partial && keep_until_passed(roots, stream)
        rethrow()
    end
    live && keep_until_passed(roots, stream)
    return Report(report[])
end

function stream_among(stream, arrays)
    for array in arrays
        array === nothing || (stream = stream_for(storage(array), stream))
    end
    return stream
end

is_list(given) = given isa Tuple || given isa AbstractVector && !isbitstype(eltype(given))

# New vectors, since the caller may change its own while the copy is in flight.
function checked_lists(check_item::F, dst, src) where {F}
    if !is_list(dst) && !is_list(src)
        check_item(dst, src, 0)
        return [dst], [src]
    end
    is_list(dst) && is_list(src) || refuse(0, "give two arrays of plain data, or two lists of them")
    dsts, srcs = collect(dst), collect(src)
    length(dsts) == length(srcs) ||
        mismatch(0, "dst lists ", length(dsts), " arrays, and src ", length(srcs))
    for item in eachindex(dsts)
        check_item(dsts[item], srcs[item], item)
    end
    return dsts, srcs
end

# Each kind of copy says which arrays it touches, and how it is run and planned.
abstract type Job end

struct Pairs{D,S} <: Job
    dsts::Vector{D}
    srcs::Vector{S}
end

pairs_of(dst, src) = Pairs(checked_lists(check_pair, dst, src)...)

destinations(job::Job) = job.dsts
sources(job::Job) = job.srcs
stream_of(job::Job, stream) = stream_among(stream_among(stream, destinations(job)), sources(job))

all_dense(job::Pairs) = all(is_dense, job.dsts) && all(is_dense, job.srcs)
chunks_of(job::Pairs) = ABI.Chunk[chunk_of(job.dsts[n], job.srcs[n]) for n in eachindex(job.dsts)]
views_of(arrays) = ABI.View[view_of(array) for array in arrays]

function run_job(job::Pairs, options::ABI.Options, stream::Handle)
    count = length(job.dsts)
    all_dense(job) && return cbx_copy_bytes_ex(chunks_of(job), count, options, stream)
    return cbx_copy_strided(views_of(job.dsts), views_of(job.srcs), count, options, stream)
end

function submit(job::Job, stream, options::Options)
    waits = fills_at_once(options, destinations(job))
    return submit(stream_of(job, stream), (job, options.fresh), waits) do raw, report
        run_job(job, raw_options(options, report), raw)
    end
end

"""
    CBX.copy!(dst, src; stream, options...) -> CBX.Report

Queues the copy of an array, or of each array in a list, to one of the same size and element type.
Either may be strided. All stay rooted until the stream has passed the copy. No destination may
overlap another, or a source.

By default an `Array` is read or filled before the call returns, and all other memory in stream
order. The options are those of `cbx_options`:

  - `order`: `:auto`, `:stream`, `:during_call` or `:any`
  - `route`: `:auto`, `:async`, `:batch`, `:coalesce` or `:kernel`
  - `dst_space`, `src_space`: a promise of `:pageable`, `:pinned`, `:device` or `:managed`
  - `check = true` also refuses overlaps and false promises; `kernel = false` launches no kernel
  - `fresh`: an array around the destinations whose other elements may be overwritten
"""
copy!(dst, src; stream = nothing, options...) =
    submit(pairs_of(dst, src), stream, Options(; options...))

"Says in words how `CBX.copy!` would move the same contiguous arrays, and copies nothing."
function explain(dst, src; stream = nothing, options...)
    job, chosen = pairs_of(dst, src), Options(; options...)
    all_dense(job) || refuse(0, "only copies of contiguous arrays can be explained")
    used = stream_of(job, stream)
    text, needed = UInt8[], Ref{Csize_t}(0)
    GC.@preserve job chosen on_stream(used) do
        chunks, raw = chunks_of(job), raw_options(chosen)
        while needed[] >= length(text)
            resize!(text, needed[] + 1)
            with_handle(used) do stream
                check(cbx_copy_explain(chunks, length(chunks), raw, stream, text, length(text),
                                       needed))
            end
        end
    end
    return String(resize!(text, needed[]))
end
