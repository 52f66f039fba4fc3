# A program written for release 1.0 must keep working. So examples/ holds that release's examples,
# which are never edited. They are built against today's headers and run with today's library and
# bindings. This adds those in C, C++ and CUDA, and each binding's tests add their own.

# They show the sanitizers nothing new.
if(CBX_SANITIZE)
  return()
endif()

set(old_examples "${CMAKE_CURRENT_LIST_DIR}/examples")

# cbx_add_old_example(<file> <target>...)
function(cbx_add_old_example file)
  cmake_path(GET file STEM name)
  add_executable(old_${name})
  if(file MATCHES "\\.cu$")
    cbx_add_user_cuda(old_${name} "${old_examples}/${file}")
  else()
    target_sources(old_${name} PRIVATE "${old_examples}/${file}")
    target_link_libraries(old_${name} PRIVATE cbx::cbx)
  endif()
  # A struct may grow at its end, which -Wextra reports where an initialiser has no field names.
  target_compile_options(old_${name} PRIVATE -O0 -Wno-missing-field-initializers)
  set_target_properties(old_${name} PROPERTIES CXX_STANDARD 17 EXPORT_COMPILE_COMMANDS OFF)
  foreach(target IN LISTS ARGN)
    cbx_add_test_on(${target} release_1_0.${name} old_${name})
  endforeach()
endfunction()

cbx_add_old_example(first.cpp host 13.0 gpu)
cbx_add_old_example(memory_spaces.cpp host 13.0 gpu)
cbx_add_old_example(kv_swap.c host 13.0 gpu)
cbx_add_old_example(stencil.cu host gpu)
cbx_add_old_example(map_variables.cu gpu)
cbx_add_old_example(ring_filter.cu gpu)
if(TARGET CUDA::cublas)
  cbx_add_old_example(norm_then_scale.cpp gpu)
  target_link_libraries(old_norm_then_scale PRIVATE CUDA::cublas CUDA::cudart_static)
endif()
