# What belongs to the process or the task: the version, devices, settings and counters.

"The version of the loaded library."
version() = version_of(cbx_version())

"How many devices there are. The host back end has one."
device_count() = Int(result_of(cbx_device_count, Int32))

"""
    CBX.device!(number)

Selects the device, counted from 0, that this task's arrays, streams and rings are made on. Once the
task has used CUDA.jl, its `CUDA.device()` comes first.
"""
function device!(number::Integer)
    count = device_count()
    0 <= number < count || throw(ArgumentError("there is no device $number among $count"))
    task_local_storage(:cbx_device, Int32(number))
    return
end

# The library's selection is the thread's, and tasks move between threads and share them.
function select_device()
    selected = get(task_local_storage(), :cbx_device, nothing)::Union{Int32,Nothing}
    bind_context(selected)
    check(cbx_device_select(something(selected, Int32(0))))
end

# The extension for CUDA.jl adds a method.
bind_context(selected) = nothing

"The device that this task's arrays are made on."
function device()
    select_device()
    return Int(result_of(cbx_device_current, Int32))
end

"What a device is and which routes work on it, as a named tuple."
function capabilities(number::Integer = device())
    held = output(ABI.Capabilities)
    check(cbx_device_capabilities(number, held))
    it = held[]
    return (name = text_of(it.name), backend = name_of(ABI.BACKEND, it.backend),
            driver_version = VersionNumber(divrem(it.driver_version ÷ 10, 100)...),
            compute_capability = VersionNumber(divrem(it.compute_capability, 10)...),
            multiprocessors = Int(it.multiprocessors), numa_node = Int(it.numa_node),
            memory_bytes = Int(it.memory_bytes), routes = route_names(it.routes),
            why_no_batch = text_of(it.why_no_batch), why_no_kernel = text_of(it.why_no_kernel))
end

"""
    CBX.setting!(name, value)

Changes a setting such as `"CBX_STAGING_LIMIT"` for later calls. `nothing` goes back to the
environment's value or the default.
"""
function setting!(name::AbstractString, value::Union{AbstractString,Integer,Nothing})
    check(cbx_setting_set(name, value === nothing ? C_NULL : string(value)))
end

"A setting's `value`, `origin`, `default` and `help`, and whether it can be set `per_device`."
function setting(name::AbstractString)
    held = output(ABI.Setting)
    check(cbx_setting_get(name, held))
    it = held[]
    return (value = text_of(it.value), origin = name_of(ABI.ORIGIN, it.origin),
            default = unsafe_string(it.default_value), help = unsafe_string(it.help),
            per_device = it.per_device != 0)
end

"The names of all settings."
function setting_names()
    names = String[]
    while (name = cbx_setting_name(length(names))) != C_NULL
        push!(names, unsafe_string(name))
    end
    return names
end

"The totals of `cbx_counters` for the process, as a named tuple."
function counters()
    held = output(ABI.Counters)
    check(cbx_counters_get(held))
    return numbers_of(held[], 2)
end
