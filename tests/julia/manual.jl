# manual.jl <checkout>: runs the README's example, and each block of the manual that needs no other
# package.
include(joinpath(ARGS[1], "docs/examples/first.jl"))

manual = read(joinpath(ARGS[1], "docs/julia.md"), String)
blocks = [it[1] for it in eachmatch(r"^```julia\n(.*?)^```"ms, manual)]
filter!(!contains(r"using CBX, CUDA|import Pkg"), blocks)
isempty(blocks) && error("docs/julia.md has no example")
foreach(block -> include_string(Main, block, "docs/julia.md"), blocks)
println(length(blocks), " blocks of the manual have run")
