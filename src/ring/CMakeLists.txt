add_library(cbx_ring_image OBJECT)
cbx_embed_kernels(cbx_ring_image cbx_ring_fatbin builtin.cu)

target_sources(cbx_internals PRIVATE
  builtin.cpp
  kernel_supervisor.cpp
  limits.cpp
  memory.cpp
  producer.cpp
  results.cpp
  ring.cpp
  runner.cpp
  $<TARGET_OBJECTS:cbx_ring_image>)
