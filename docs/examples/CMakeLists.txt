# The manual's examples. The tests build and run them, at the language level that cbx.hpp asks for.
set(CMAKE_CXX_STANDARD 17)

add_executable(example_memory_spaces memory_spaces.cpp)
target_link_libraries(example_memory_spaces PRIVATE cbx::cbx)
foreach(target host 13.0 gpu)
  cbx_add_test_on(${target} example_memory_spaces example_memory_spaces)
endforeach()

add_executable(example_map_variables)
cbx_ring_add_cuda(example_map_variables map_variables.cu)
cbx_add_test_on(gpu example_map_variables example_map_variables)

# Some toolkits are installed without their libraries.
if(TARGET CUDA::cublas)
  add_executable(example_norm_then_scale norm_then_scale.cpp)
  target_link_libraries(example_norm_then_scale PRIVATE cbx::cbx CUDA::cublas CUDA::cudart_static)
  cbx_add_test_on(gpu example_norm_then_scale example_norm_then_scale)
else()
  cbx_add_test_on(gpu example_norm_then_scale sh -c "echo 'skipped: no cuBLAS' && exit 77")
endif()
