cbx_add_suite(cpp copies.cpp mappings.cpp memory.cpp shapes.cpp ON host 13.0 gpu)

# CCCL's headers are slow to compile, and show the sanitizers nothing new.
if(NOT CBX_SANITIZE)
  target_sources(test_cpp PRIVATE interop.cpp)
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl)
  target_include_directories(test_cpp SYSTEM PRIVATE ${cccl})
endif()

# What must not compile. Case 0 is the control, and also shows that the header is strict C++17 and
# needs no CUDA header.
function(cbx_add_misuse_test name case complaint)
  add_test(NAME cpp.${name} COMMAND ${ARGN} -std=c++17 -DMISUSE=${case} "-I${PROJECT_SOURCE_DIR}/include"
                                    "${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp")
  set_tests_properties(cpp.${name} PROPERTIES LABELS unit ENVIRONMENT LC_ALL=C)
  if(complaint)
    set_tests_properties(cpp.${name} PROPERTIES PASS_REGULAR_EXPRESSION "error[^\n]*${complaint}")
  endif()
endfunction()

if(NOT CBX_SANITIZE)
  set(cxx "${CMAKE_CXX_COMPILER}" -fsyntax-only)
  cbx_add_misuse_test(proper_use 0 "" ${cxx} -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
  cbx_add_misuse_test(indexes_device_view 1 "(operator\\[\\]|subscript)" ${cxx})
  cbx_add_misuse_test(indexes_device_buffer 2 "(operator\\[\\]|subscript)" ${cxx})
  cbx_add_misuse_test(copies_to_const 3 "the destination is read-only" ${cxx})
  cbx_add_misuse_test(copies_between_types 4 "different element types" ${cxx})
  cbx_add_misuse_test(maps_temporary 5 "a temporary could be gone" ${cxx})
  cbx_add_misuse_test(maps_from_const 6 "the variable is read-only" ${cxx})
  cbx_add_misuse_test(maps_pointer 7 "would map the pointer itself" ${cxx})
  cbx_add_misuse_test(copies_temporary 8 "a temporary container" ${cxx})
  cbx_add_misuse_test(takes_temporary_stream 9 "stream_ref" ${cxx})

  # Here a device view does have an operator[], for kernels.
  set(nvcc "${CUDAToolkit_NVCC_EXECUTABLE}" -x cu -cuda -o misuse.ii -Wno-deprecated-gpu-targets)
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND nvcc "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
  endif()
  cbx_add_misuse_test(indexes_device_view_in_cuda 1 "calling a __device__ function" ${nvcc})
endif()
