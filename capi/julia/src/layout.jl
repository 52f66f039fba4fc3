# Where the elements of an array are.

const Scalar = Base.RefValue
const Memoryful = Union{AbstractArray,Scalar}

# The object that owns the memory.
storage(array::AbstractArray) = parent(array) === array ? array : storage(parent(array))
storage(array::Union{Array,OwnArray,Scalar}) = array

# The extension for CUDA.jl adds methods to these three, for storage.
is_foreign(storage) = false
stream_for(storage, stream) = stream
address(array) = UInt(pointer(array))

is_pageable(storage) = !(storage isa OwnArray || is_foreign(storage))

# Base would work these out through a Ptr, which CUDA.jl does not give for device memory.
const SameStart =
    Union{PermutedDimsArray,Base.ReshapedArray,Base.ReinterpretArray,Transpose,Adjoint}
address(array::SameStart) = address(parent(array))

@inline function address(array::SubArray)
    whole = parent(array)
    first_element = first.(parentindices(array))
    offset = 0
    for (dimension, stride) in enumerate(byte_strides(whole))
        offset += (first_element[dimension] - first(axes(whole, dimension))) * stride
    end
    return address(whole) + offset % UInt
end

address(scalar::Scalar) = UInt(pointer_from_objref(scalar))

element_size(array) = Base.elsize(Array{eltype(array)})
bytes_of(array) = element_size(array) * length(array)
@inline byte_strides(array::AbstractArray) = strides(array) .* Base.elsize(array)
byte_strides(::Scalar) = ()

@inline function is_dense(shape::Tuple, strides::Tuple, expected::Int)
    for (extent, stride) in zip(shape, strides)
        extent > 1 && stride != expected && return 0 in shape
        expected *= extent
    end
    return true
end

@inline is_dense(array) = is_dense(size(array), byte_strides(array), element_size(array))
is_dense(::Union{Array,OwnArray,Scalar}) = true

long_dimensions(extents::Dims) = count(!=(1), extents)

# Dimensions of extent 1 do not count, and a flat array pairs with any of its length.
function conform(dst::Dims, src::Dims)
    dst === src && return true
    prod(dst) == prod(src) || return false
    min(long_dimensions(dst), long_dimensions(src)) <= 1 && return true
    long(extents) = Iterators.filter(!=(1), extents)
    return long_dimensions(dst) == long_dimensions(src) && all(splat(==), zip(long(dst), long(src)))
end

# The usual types are spared the `try`, which takes longer than all their other checks.
is_strided(::Union{Array,OwnArray,Scalar}) = true
is_strided(::SubArray{<:Any,<:Any,<:Union{Array,OwnArray},<:Tuple{Vararg{Base.RangeIndex}}}) = true

function is_strided(array)
    storage(array) isa Union{DenseArray,DeviceArray,Scalar} || return false
    try
        byte_strides(array)
    catch error
        error isa Union{MethodError,ArgumentError} || rethrow()
        return false
    end
    return true
end

# `item` is a position in a list, or 0. The words are joined here, so that no caller compiles that.
@noinline function message_of(item::Int, words::Vector{Any})
    return (item == 0 ? "" : "item $item: ") * join(words)
end

@noinline refuse(item::Int, @nospecialize(words...)) =
    throw(ArgumentError(message_of(item, collect(Any, words))))
@noinline mismatch(item::Int, @nospecialize(words...)) =
    throw(DimensionMismatch(message_of(item, collect(Any, words))))

# A view may have been made under @inbounds, or before its vector shrank.
@inline function is_inside(array)
    whole = storage(array)
    (whole isa Union{Array,OwnArray} && array !== whole && !isempty(array)) || return true
    lowest = highest = (address(array) - address(whole)) % Int
    for (extent, stride) in zip(size(array), byte_strides(array))
        stride < 0 ? (lowest += (extent - 1) * stride) : (highest += (extent - 1) * stride)
    end
    return lowest >= 0 && highest + element_size(array) <= bytes_of(whole)
end

@inline function check_array(array, name::String, item::Int = 0)
    array isa Memoryful || refuse(item, name, " is a ", typeof(array), ", not an array or a Ref")
    isbitstype(eltype(array)) ||
        refuse(item, name, " has elements of ", eltype(array), ", which is not plain data")
    is_strided(array) || refuse(item, name, " is a ", typeof(array), ", with no strided memory")
    ndims(array) <= ABI.MAX_RANK || refuse(item, name, " has more than 15 dimensions")
    is_inside(array) || refuse(item, name, " reaches outside the array that it is a view of")
    return
end

function check_dense(array, name::String, item::Int = 0)
    check_array(array, name, item)
    is_dense(array) || refuse(item, "$name is not contiguous")
    return
end

function check_writable(array, name::String, item::Int = 0)
    storage(array) isa Base.CodeUnits && refuse(item, "$name is read-only")
    return
end

@inline function check_types(dst, src, item::Int)
    check_array(dst, "dst", item)
    check_array(src, "src", item)
    check_writable(dst, "dst", item)
    eltype(dst) == eltype(src) ||
        refuse(item, "dst has elements of ", eltype(dst), ", and src of ", eltype(src))
    return
end

@inline function check_pair(dst, src, item::Int = 0)
    check_types(dst, src, item)
    conform(size(dst), size(src)) ||
        mismatch(item, "dst has size ", size(dst), ", and src ", size(src))
    return
end

@inline handle_at(array) = array === nothing ? C_NULL : Handle(address(array))

@inline chunk_of(dst, src) = ABI.Chunk(handle_at(dst), handle_at(src), bytes_of(src))
