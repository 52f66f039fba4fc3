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

function raw_options(it::Options, report::Handle = C_NULL,
                     known::Dims{2} = (ABI.SPACE.unknown, ABI.SPACE.unknown))
    it.fresh === nothing || check_dense(it.fresh, "fresh")
    return ABI.Options(sizeof(ABI.Options), code_of(ABI.ORDER, it.order, "order"),
                       it.dst_space === :unknown ? known[1] :
                       code_of(ABI.SPACE, it.dst_space, "dst_space"),
                       it.src_space === :unknown ? known[2] :
                       code_of(ABI.SPACE, it.src_space, "src_space"),
                       code_of(ABI.ROUTE, it.route, "route"),
                       it.check * ABI.FLAG.check | !it.kernel * ABI.FLAG.no_kernel,
                       handle_at(it.fresh), it.fresh === nothing ? 0 : bytes_of(it.fresh), report)
end

raw_options(it::Options, job::Job, stream::Handle, report::Handle = C_NULL) =
    raw_options(it, report, map(side -> promise(side, stream), sides(job)))

# Whether to wait for the stream before a call, and after it.
struct Waits
    before::Bool
    after::Bool
end

# The package is finished with an Array on return, but the library leaves one that has been pinned,
# as by CUDA.pin, to the stream. A destination is waited for anyway; a source has to be asked about.
function waits_for(job::Job, options::Options)
    to, from = sides(job)
    fills = to.ordinary > 0 && options.order !== :stream
    after = fills && options.order !== :any ||
            options.order === :auto && options.src_space === :unknown && from.ordinary > 0 &&
            any(is_pinned_array, job.lists.srcs)::Bool
    return Waits(fills, after)
end

is_pinned_array(array) =
    is_pageable(storage(array)) && !isempty(array) && space(array).space !== :pageable

# Asking about an Array takes about as long as staging this many of its bytes.
const BYTES_WORTH_A_QUESTION = 16 << 10
const FREE_QUESTIONS = 8

with_order_for(::Job, stream, it::Options) = it

# Many small Arrays are read during the call, pinned or not, which needs no questions.
function with_order_for(job::Pairs, stream, it::Options)
    from = last(sides(job))
    many = from.ordinary == from.items > FREE_QUESTIONS + from.bytes ÷ BYTES_WORTH_A_QUESTION
    many && it.order === :auto && it.src_space === :unknown && !is_capturing(stream) || return it
    return Options(:during_call, it.route, it.dst_space, it.src_space, it.check, it.kernel,
                   it.fresh)
end

# Runs `call(stream handle, report address)`, and keeps `roots` until the stream has passed it.
# The call is boxed so that this is compiled once, and not again for each pair of array types.
submit(@nospecialize(call), stream, @nospecialize(roots), waits::Waits) =
    submit_boxed(Ref{Any}(call), stream, Ref{Any}(roots), waits)

@noinline function submit_boxed(call::Ref{Any}, stream, roots::Ref{Any}, waits::Waits)
    # Under capture nothing runs, and a query would end the capture.
    live = !is_capturing(stream)
    # Waiting here lets other tasks run, and leaves the library only the copy itself to wait for.
    live && waits.before && synchronize(stream)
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
    live && waits.after && synchronize(stream)
    return Report(report[])
end

function stream_among(stream, arrays)
    for array in arrays
        array === nothing || (stream = stream_for(storage(array), stream))
    end
    return stream
end

function run_job(job::Pairs, options::ABI.Options, stream::Handle)
    return with_chunks(job) do chunks, count, dsts, srcs, view_count
        view_count == 0 ? cbx_copy_bytes_ex(chunks, count, options, stream) :
        cbx_copy_mixed(chunks, count, dsts, srcs, view_count, options, stream)
    end
end

function submit(job::Job, stream, given::Options)
    used = stream_of(job, stream)
    options = with_order_for(job, used, given)
    return submit(used, (job, options.fresh), waits_for(job, options)) do raw, report
        run_job(job, raw_options(options, job, raw, report), raw)
    end
end

"""
    CBX.copy!(dst, src; stream, options...) -> CBX.Report

Queues the copy of an array, or of each array in a list, to one of the same size and element type.
Either may be strided. Dimensions of extent 1 do not count, and a vector pairs with any array of its
length. A list is an array, a tuple or a named tuple of arrays. All stay rooted until the stream has
passed the copy. No destination may overlap another, or a source.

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

"""
    CBX.explain(dst, src, [indices]; stream, options...) -> String
    CBX.explain(plan, [indices]; stream) -> String

Says in words how `CBX.copy!`, `CBX.copy_indexed!` or `CBX.launch!` would move the bytes, and copies
nothing.
"""
explain(dst, src; stream = nothing, options...) =
    explain_job(pairs_of(dst, src), stream, Options(; options...))

function explain_job(job::Job, stream, given::Options)
    used = stream_of(job, stream)
    options = with_order_for(job, used, given)
    return GC.@preserve job options explanation(used) do raw, answer...
        ask_about(job, raw_options(options, job, raw), raw, answer...)
    end
end

function ask_about(job::Pairs, options::ABI.Options, stream::Handle, answer...)
    has_strided_items(job) && return with_views(job) do dsts, srcs, count
        cbx_copy_strided_explain(dsts, srcs, count, options, stream, answer...)
    end
    return with_chunks(job) do chunks, count, _...
        cbx_copy_explain(chunks, count, options, stream, answer...)
    end
end

# Calls `ask(stream handle, text, capacity, length)` until the text fits.
function explanation(@nospecialize(ask), stream)
    text, needed = UInt8[], Ref{Csize_t}(0)
    while needed[] >= length(text)
        resize!(text, needed[] + 1)
        on_stream(stream) do
            with_handle(raw -> check(ask(raw, text, length(text), needed)), stream)
        end
    end
    return String(resize!(text, needed[]))
end
