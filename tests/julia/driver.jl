# For tests that need the CUDA back end, and call the driver themselves.
import CBX

try
    CBX.device_count()
catch error
    error isa CBX.Error && error.status === :no_device || rethrow()
    println("skipped: ", error.message)
    exit(77)
end

include("mock/driver.jl")
