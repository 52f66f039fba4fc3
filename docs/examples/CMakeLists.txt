# The manual's examples. The tests build and run them, at the language level that cbx.hpp asks for.
set(CMAKE_CXX_STANDARD 17)

foreach(name first memory_spaces)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE cbx::cbx)
  foreach(target host 13.0 gpu)
    cbx_add_test_on(${target} example_${name} example_${name})
  endforeach()
endforeach()

add_executable(example_map_variables)
cbx_add_user_cuda(example_map_variables map_variables.cu)
cbx_add_test_on(gpu example_map_variables example_map_variables)

# Some toolkits are installed without their libraries.
if(TARGET CUDA::cublas)
  add_executable(example_norm_then_scale norm_then_scale.cpp)
  target_link_libraries(example_norm_then_scale PRIVATE cbx::cbx CUDA::cublas CUDA::cudart_static)
  cbx_add_test_on(gpu example_norm_then_scale example_norm_then_scale)
else()
  cbx_add_test_on(gpu example_norm_then_scale sh -c "echo 'skipped: no cuBLAS' && exit 77")
endif()
