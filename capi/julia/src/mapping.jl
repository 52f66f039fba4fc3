# Mapping: many host variables get one device block and one upload.

"""
    CBX.Variable(array or Ref, kind; mode = :host, alignment = 0)

A variable to map. `kind` is `:to`, `:from`, `:tofrom`, `:alloc` or `:value`, and `mode` is `:host`,
`:device` or `:deferred`. The pair `array => kind` stands for one with the defaults.
"""
struct Variable
    data::Any
    kind::Symbol
    mode::Symbol
    alignment::UInt32
end

Variable(data, kind::Symbol; mode::Symbol = :host, alignment::Integer = 0) =
    Variable(data, kind, mode, alignment)

as_variable(variable::Variable) = variable
as_variable(pair::Pair) = Variable(pair.first, pair.second)

raw_variable(it::Variable) =
    ABI.Variable(handle_at(it.data), bytes_of(it.data), it.alignment,
                 code_of(ABI.MAP, it.kind, "kind"), code_of(ABI.POINTER, it.mode, "mode"))

comes_back(variable::Variable) = variable.kind in (:from, :tofrom)

"""
    CBX.Mapping(variables; table = false, stream, options...)
    CBX.Mapping(f, variables; ...)

Gives a list of `CBX.Variable`s one block on the device, and uploads them. `mapping[n]` is the
`DeviceArray` of variable `n`, until `CBX.unmap!` or `CBX.discard!`; `mapping.report` says how they
moved. With `table = true`, `mapping.table` is a `DeviceArray` of each one's address or value.

The second form calls `f(mapping)` and then unmaps, or discards if `f` throws. Later calls use the
mapping's stream unless they are given another.
"""
mutable struct Mapping
    handle::Handle
    const variables::Vector{Variable}
    const stream::Any
    const arrays::Vector{DeviceArray}
    table::Union{DeviceArray{UInt64,1},Nothing}
    anchors::Anchors
    report::Report

    Mapping(variables::Vector{Variable}, stream, ::UndefInitializer) =
        new(C_NULL, variables, stream, [], nothing)
end

function Mapping(given; table::Bool = false, stream = nothing, options...)
    variables = Variable[as_variable(it) for it in given]
    for (item, variable) in enumerate(variables)
        check_dense(variable.data, "the variable", item)
        comes_back(variable) && check_writable(variable.data, "the variable", item)
    end
    data = Any[it.data for it in variables]
    mapping = Mapping(variables, stream_among(stream, data), undef)
    chosen = Options(; options...)
    addresses, entries, made = fill(C_NULL, length(data)), [C_NULL], Ref(C_NULL)
    cleanup = allocation_stream()
    when_collected(it -> cbx_mapping_discard(it.handle, cleanup), mapping)
    mapping.report = submit(mapping.stream, mapping, Waits(false, false)) do raw, report
        mapping.anchors = Anchors(data)
        status = cbx_map(ABI.Variable[raw_variable(it) for it in variables], length(data),
                         raw_options(chosen, report), raw, addresses, table ? entries : C_NULL,
                         made)
        mapping.handle = made[]
        status
    end
    for (at, it) in zip(addresses, data)
        push!(mapping.arrays, DeviceArray{eltype(it),ndims(it)}(Block(at, mapping), size(it)))
    end
    table && (mapping.table = DeviceArray{UInt64,1}(Block(entries[1], mapping), size(data)))
    return mapping
end

function Mapping(f::Function, given; keywords...)
    mapping = Mapping(given; keywords...)
    try
        result = f(mapping)
        unmap!(mapping)
        return result
    finally
        discard!(mapping)
    end
end

Base.length(mapping::Mapping) = length(mapping.variables)
Base.show(io::IO, mapping::Mapping) = print(io, "CBX.Mapping of ", length(mapping), " variables")

function Base.getindex(mapping::Mapping, n::Integer)
    mapping.variables[n].kind === :value && refuse(Int(n), "a :value has only its table entry")
    return mapping.arrays[n]
end

function submit_for(call::F, mapping::Mapping, stream, downloaded) where {F}
    mapping.handle == C_NULL && refuse(0, "the mapping has ended")
    waits = Waits(any(it -> it.mode === :host, downloaded), false)
    return submit(stream_for(mapping.anchors.foreign, stream), mapping, waits) do raw, report
        check_unmoved(mapping.anchors, "it was mapped")
        call(raw, report)
    end
end

"""
    CBX.update!(mapping, direction, [positions]; stream, options...) -> CBX.Report

Copies some variables, or all, up (`:to`) or down (`:from`) again, whatever their kinds.
"""
function update!(mapping::Mapping, direction::Symbol, positions = 1:length(mapping);
                 stream = mapping.stream, options...)
    code = code_of(ABI.MAP[(:to, :from)], direction, "direction")
    selected = Variable[mapping.variables[n] for n in positions]
    downloaded = direction === :from ? selected : Variable[]
    foreach(it -> check_writable(it.data, "a variable"), downloaded)
    indices, chosen = Csize_t[n - 1 for n in positions], Options(; options...)
    return submit_for(mapping, stream, downloaded) do raw, report
        cbx_mapping_update(mapping.handle, code, indices, length(indices),
                           raw_options(chosen, report), raw)
    end
end

function end_if_ok!(mapping::Mapping, status::Int32)
    if status == 0
        mapping.handle = C_NULL
        foreach(it -> it.block.valid = false, mapping.arrays)
        mapping.table === nothing || (mapping.table.block.valid = false)
    end
    return status
end

"Downloads the `:from` and `:tofrom` variables and ends the mapping. Takes `stream` and options."
function unmap!(mapping::Mapping; stream = mapping.stream, options...)
    chosen = Options(; options...)
    return submit_for(mapping, stream, filter(comes_back, mapping.variables)) do raw, report
        end_if_ok!(mapping, cbx_unmap(mapping.handle, raw_options(chosen, report), raw))
    end
end

"Ends a mapping, if it has not ended, and downloads nothing. The garbage collector does the same."
function discard!(mapping::Mapping; stream = mapping.stream)
    with_handle(raw -> check(end_if_ok!(mapping, cbx_mapping_discard(mapping.handle, raw))), stream)
end
