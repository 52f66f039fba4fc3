# Each block of C or C++ in docs/ becomes <page>_<number>.inc, and a program here gives it the
# variables that it speaks of and checks what it did. Lines marked as not compiling are left to
# cpp/misuse.cpp.

# They show the sanitizers nothing new.
if(CBX_SANITIZE)
  return()
endif()

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/*.md")
file(GLOB programs CONFIGURE_DEPENDS *.c *.cpp *.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
set(included "")
foreach(program IN LISTS programs)
  file(STRINGS "${program}" lines REGEX "^#include \".*\\.inc\"")
  string(APPEND included "${lines}")
endforeach()

foreach(page IN LISTS pages)
  cmake_path(GET page STEM stem)
  file(READ "${page}" rest)
  set(number 0)
  while(rest MATCHES "\n```c(pp)?\n([^`]*)```(.*)")
    set(rest "${CMAKE_MATCH_3}")
    string(REGEX REPLACE "[^\n]*// does not compile\n" "" code "${CMAKE_MATCH_2}")
    math(EXPR number "${number} + 1")
    if(NOT included MATCHES "\"${stem}_${number}\\.inc\"")
      message(FATAL_ERROR "No program in tests/manual includes ${stem}_${number}.inc")
    endif()
    file(CONFIGURE OUTPUT "${stem}_${number}.inc" CONTENT "@code@" @ONLY)
  endwhile()
endforeach()

include_directories("${CMAKE_CURRENT_BINARY_DIR}")

add_executable(manual_c blocks.c)
target_compile_options(manual_c PRIVATE -Wno-sign-conversion)
target_link_libraries(manual_c PRIVATE cbx)
foreach(target host gpu)
  cbx_add_test_on(${target} manual_c manual_c)
endforeach()

cbx_add_suite(manual views.cpp ON host 13.0 gpu)

foreach(program kernels ring)
  add_executable(manual_${program})
  cbx_add_user_cuda(manual_${program} ${program}.cu)
  cbx_add_test_on(gpu manual_${program} manual_${program})
endforeach()

if(TARGET CUDA::cublas)
  add_executable(manual_scalars scalars.cpp)
  target_link_libraries(manual_scalars PRIVATE cbx CUDA::cublas CUDA::cudart_static)
  cbx_add_test_on(gpu manual_scalars manual_scalars)
else()
  cbx_add_test_on(gpu manual_scalars sh -c "echo 'skipped: no cuBLAS' && exit 77")
endif()
