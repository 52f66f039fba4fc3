# Prints what the package believes of cbx.h, for check_header.py.
include("../../capi/julia/src/abi.jl")

c_type(T::Type{<:Integer}) = lowercase(string(T)) * "_t"
c_type(::Type{Nothing}) = "void"
c_type(::Type{Cstring}) = "char*"
c_type(T::Type{<:Ref}) = c_type(eltype(T)) * "*"
c_type(T::Type) = "cbx" * lowercase(replace(string(nameof(T)), r"(?=[A-Z])" => "_"))

c_field(T, name) =
    T <: Tuple ? "$(c_type(eltype(T))) $name[$(fieldcount(T))];" : "$(c_type(T)) $name;"

println("constant CBX_OK 0\nconstant CBX_MAX_RANK ", ABI.MAX_RANK)
println("constant CBX_NEXT_VIEW ", ABI.NEXT_VIEW, "u")
for name in names(ABI; all = true)
    value = getfield(ABI, name)
    if value isa NamedTuple
        prefix = replace(string(name), r"^RING_.*" => "RING")
        for key in keys(value)
            println("constant CBX_", prefix, "_", uppercase(string(key)), " ", value[key])
        end
    elseif value isa DataType && isbitstype(value) && parentmodule(value) === ABI
        println("typedef struct ", c_type(value), " {")
        for field in fieldnames(value)
            println(c_field(fieldtype(value, field), field))
        end
        println("} ", c_type(value), ";")
    end
end
for (name, result, arguments) in ABI.FUNCTIONS
    println(c_type(result), " ", name, "(", join(map(c_type, arguments), ", "), ");")
    println("function cbx_", name, " ", name)
end
