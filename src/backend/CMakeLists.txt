target_sources(cbx_internals PRIVATE
  backend.cpp
  cuda/cuda_backend.cpp
  cuda/driver.cpp
  cuda/memory.cpp
  cuda/modules.cpp
  cuda/streams.cpp
  host/host_backend.cpp
  kernels/images.cpp
  residents.cpp)

add_library(cbx_copy_image OBJECT)
cbx_embed_kernels(cbx_copy_image cbx_copy_fatbin kernels/kernels.cu LIGHT)
target_sources(cbx_internals PRIVATE $<TARGET_OBJECTS:cbx_copy_image>)
