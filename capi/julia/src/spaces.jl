# Who can use which memory.

"""
    CBX.space(array) -> (; space, device)

`:pageable`, `:pinned`, `:device` or `:managed`, and the device that owns the memory, or `nothing`.
"""
function space(array::Memoryful)
    check_array(array, "the array")
    kind, owner = Ref{UInt32}(), Ref{Int32}()
    GC.@preserve array check(cbx_pointer_space(handle_at(array), kind, owner))
    return (space = name_of(ABI.SPACE, kind[]), device = owner[] < 0 ? nothing : Int(owner[]))
end

executor_code(executor::Integer) = executor
executor_code(executor::Symbol) = code_of(ABI.EXECUTOR, executor, "the executor")

"""
    CBX.can_use(executor, array)
    CBX.can_use(executor, space::Symbol; device)

Whether `:host`, or the device of that number, can use memory where it lies: `:native`, `:remote`
(each access crosses a bus) or `:none`. The second form is for memory yet to be allocated.
"""
function can_use(executor, array::Memoryful)
    check_array(array, "the array")
    access = GC.@preserve array result_of(cbx_can_use, UInt32, executor_code(executor),
                                          handle_at(array))
    return name_of(ABI.ACCESS, access)
end

function can_use(executor, space::Symbol; device::Integer = device())
    access = result_of(cbx_can_use_space, UInt32, executor_code(executor),
                       code_of(ABI.SPACE, space, "space"), device)
    return name_of(ABI.ACCESS, access)
end
