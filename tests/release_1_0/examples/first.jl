using CBX
host = [rand(Float32, 16) for _ in 1:1000]
device = [DeviceArray{Float32}(undef, 16) for _ in host]
CBX.copy!(device, host)  # 1,000 arrays in one call
@assert Array.(device) == host
