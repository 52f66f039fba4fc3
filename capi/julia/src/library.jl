# Loads libcbx at first use, and gives each C function a Julia function of the same name.

"""
    CBX.Error

A failure of the library, with its `message` and a `status` such as `:invalid_argument`.
"""
struct Error <: Exception
    status::Symbol
    message::String
end

Base.showerror(io::IO, error::Error) = print(io, "CBX.Error(:", error.status, "): ", error.message)

const SONAME = "libcbx.so.1"

mutable struct Library
    @atomic loaded::Bool
    const functions::Vector{Handle}
    const lock::ReentrantLock
end

const library = Library(false, Handle[], ReentrantLock())

function cannot_load(why::String)
    advice = "Install cbx 1.x, and set CBX_LIBRARY to the path of its $SONAME"
    throw(Error(:unsupported, "$why $advice"))
end

function candidates()
    chosen = get(ENV, "CBX_LIBRARY", "")
    isempty(chosen) || return "the library that CBX_LIBRARY names", [chosen]
    # An installed package is <prefix>/share/cbx_julia.
    share = dirname(dirname(@__DIR__))
    folders = basename(share) == "share" ? ["lib", "lib64", "lib/$(Sys.ARCH)-linux-gnu"] : String[]
    return "the cbx library", [[joinpath(dirname(share), it, SONAME) for it in folders]; SONAME]
end

function open_library()
    # Two copies of the library would not know each other's memory, so one that is there wins.
    present = Libdl.dlopen(SONAME, Libdl.RTLD_NOW | Libdl.RTLD_NOLOAD; throw_error = false)
    present === nothing || return present
    what, paths = candidates()
    why = "Cannot load $what."
    for path in paths
        try
            return Libdl.dlopen(path, Libdl.RTLD_NOW | Libdl.RTLD_LOCAL)
        catch error
            error isa ErrorException || rethrow()
            why *= " Tried $path ($(last(split(error.msg, '\n'))))."
        end
    end
    cannot_load(why)
end

function find_function(opened::Handle, name::Symbol)
    found = Libdl.dlsym(opened, "cbx_$name"; throw_error = false)
    found === nothing || return found
    cannot_load("$(Libdl.dlpath(opened)) is too old, or is not cbx: it has no cbx_$name.")
end

version_of(number) = VersionNumber(number ÷ 10000, number ÷ 100 % 100, number % 100)

@noinline function load()
    @lock library.lock begin
        (@atomic library.loaded) && return
        opened = open_library()
        found = version_of(ccall(find_function(opened, :version), UInt32, ()))
        found.major == 1 ||
            cannot_load("$(Libdl.dlpath(opened)) is cbx $found, and this package needs 1.x.")
        append!(library.functions, Handle[find_function(opened, it[1]) for it in ABI.FUNCTIONS])
        @atomic library.loaded = true
    end
    return
end

function function_at(index::Int)
    (@atomic :acquire library.loaded) || load()
    return library.functions[index]
end

# Any call may wait inside the driver, so each lets other threads collect garbage meanwhile.
for (index, (name, result, types)) in enumerate(ABI.FUNCTIONS)
    given = [Symbol(:argument, n) for n in eachindex(types)]
    call = if VERSION >= v"1.12"
        typed = [:($a::$T) for (a, T) in zip(given, types)]
        :(@ccall gc_safe = true $(Expr(:$, :target))($(typed...))::$result)
    else
        held = [Symbol(:held, n) for n in eachindex(types)]
        raw = [Symbol(:raw, n) for n in eachindex(types)]
        raw_types = [T <: Ref ? Ptr{eltype(T)} : T for T in types]
        quote
            $((:($h = Base.cconvert($T, $a)) for (h, T, a) in zip(held, types, given))...)
            GC.@preserve $(held...) begin
                $((:($r = Base.unsafe_convert($T, $h)) for (r, T, h) in zip(raw, types, held))...)
                state = ccall(:jl_gc_safe_enter, Int8, ())
                answer = ccall(target, $result, ($(raw_types...),), $(raw...))
                ccall(:jl_gc_safe_leave, Cvoid, (Int8,), state)
                answer
            end
        end
    end
    @eval function $(Symbol(:cbx_, name))($(given...))
        target = function_at($index)
        return $call
    end
end

# The message is the thread's, so the task must not yield between a call and its check.
@noinline failure(status::Int32) =
    Error(name_of(ABI.ERROR, status), unsafe_string(cbx_last_error()))

check(status::Int32) = status == 0 ? nothing : throw(failure(status))

is_ready(status::Int32) = status != ABI.ERROR.not_ready && (check(status); true)

# The value that a call writes through its last argument.
function result_of(call::F, ::Type{T}, arguments::Vararg{Any,N}) where {F,T,N}
    result = Ref{T}()
    check(call(arguments..., result))
    return result[]
end
