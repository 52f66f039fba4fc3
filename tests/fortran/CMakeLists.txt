# A sanitized library needs its sanitizer, which a Fortran program does not have.
if(CBX_SANITIZE)
  return()
endif()

function(cbx_skip_without tool test)
  add_test(NAME ${test} COMMAND sh -c "echo 'skipped: ${tool} is not installed'; exit 77")
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

find_program(CBX_GFORTRAN gfortran)
if(NOT CBX_GFORTRAN)
  cbx_skip_without(gfortran fortran)
  add_subdirectory("${PROJECT_SOURCE_DIR}/bench/bindings" bench)
  return()
endif()
set(CMAKE_Fortran_COMPILER "${CBX_GFORTRAN}")
enable_language(Fortran)

# gfortran takes every allocatable that is first assigned in a branch for uninitialised.
set(strict -std=f2018 -Wall -Wextra -Wno-maybe-uninitialized -ffree-line-length-100
  $<$<BOOL:${CBX_WERROR}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:Fortran>:${strict}>")
include("${PROJECT_SOURCE_DIR}/capi/fortran/cbx_fortranConfig.cmake")

set(examples "${PROJECT_SOURCE_DIR}/docs/examples")
add_executable(fortran_first "${examples}/first.f90")
add_executable(fortran_deep_copy "${examples}/deep_copy.f90")
add_executable(test_fortran main.f90 checks.f90 variables.f90 copies.f90 features.f90 bad_input.f90)
foreach(program fortran_first fortran_deep_copy test_fortran)
  target_link_libraries(${program} PRIVATE cbx::fortran)
endforeach()
target_compile_options(test_fortran PRIVATE -fopenmp)
target_link_options(test_fortran PRIVATE -fopenmp)
add_dependencies(cbx_fortran cbx)
add_subdirectory("${PROJECT_SOURCE_DIR}/bench/bindings" bench)

foreach(target host 13.0 gpu)
  cbx_add_test_on(${target} fortran test_fortran)
  cbx_add_test_on(${target} fortran.deep_copy sh -c [["$0" probe && "$1"]]
    $<TARGET_FILE:test_fortran> $<TARGET_FILE:fortran_deep_copy>)
endforeach()
foreach(target host gpu)
  cbx_add_test_on(${target} fortran.ring test_fortran ring)
  cbx_add_test_on(${target} fortran.bench bench_fortran 1)
endforeach()

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
find_package(MPI QUIET COMPONENTS Fortran)
if(MPI_Fortran_HAVE_F08_MODULE AND MPIEXEC_EXECUTABLE)
  add_executable(fortran_halo "${examples}/halo.f90")
  target_link_libraries(fortran_halo PRIVATE cbx::fortran MPI::MPI_Fortran)
  foreach(target host 13.0 gpu)
    cbx_add_test_on(${target} fortran.halo "${here}/halo.sh"
      $<TARGET_FILE:test_fortran> "${MPIEXEC_EXECUTABLE}" $<TARGET_FILE:fortran_halo>)
  endforeach()
else()
  cbx_skip_without(MPI fortran.halo)
endif()

add_executable(old_fortran_first "${old_examples}/first.f90")
target_link_libraries(old_fortran_first PRIVATE cbx::fortran)
if(TARGET fortran_halo)
  add_executable(old_fortran_halo "${old_examples}/halo.f90")
  target_link_libraries(old_fortran_halo PRIVATE cbx::fortran MPI::MPI_Fortran)
endif()
foreach(target host 13.0 gpu)
  cbx_add_test_on(${target} release_1_0.fortran_first sh -c [["$0" probe && "$1"]]
    $<TARGET_FILE:test_fortran> $<TARGET_FILE:old_fortran_first>)
  if(TARGET old_fortran_halo)
    cbx_add_test_on(${target} release_1_0.fortran_halo "${here}/halo.sh"
      $<TARGET_FILE:test_fortran> "${MPIEXEC_EXECUTABLE}" $<TARGET_FILE:old_fortran_halo>)
  endif()
endforeach()

find_program(CBX_FPM fpm)
function(cbx_add_fortran_script name)
  add_test(NAME fortran.${name} COMMAND ${ARGN})
  set_tests_properties(fortran.${name} PROPERTIES LABELS package TIMEOUT 600 ENVIRONMENT
    "CC=${CMAKE_C_COMPILER};FC=${CBX_GFORTRAN};CMAKE=${CMAKE_COMMAND};FPM=${CBX_FPM}")
endfunction()

cbx_add_fortran_script(header
  "${here}/check_header.py" "${CMAKE_CXX_COMPILER}" "${here}/mirror.py" "${CBX_GFORTRAN}")
cbx_add_fortran_script(loading "${here}/loading.sh" $<TARGET_FILE:fortran_first>)
cbx_add_fortran_script(install "${here}/install.sh" "${PROJECT_BINARY_DIR}" cmake)
cbx_add_fortran_script(integer8
  env FFLAGS=-fdefault-integer-8 "${here}/install.sh" "${PROJECT_BINARY_DIR}" cmake)
find_program(CBX_FLANG NAMES flang-22 flang)
if(CBX_FLANG)
  cbx_add_fortran_script(flang env "FC=${CBX_FLANG}" "GFORTRAN=${CBX_GFORTRAN}"
    "${here}/install.sh" "${PROJECT_BINARY_DIR}" flang)
else()
  cbx_skip_without(flang fortran.flang)
endif()
if(CBX_FPM)
  cbx_add_fortran_script(fpm "${here}/install.sh" "${PROJECT_BINARY_DIR}" fpm)
else()
  cbx_skip_without(fpm fortran.fpm)
endif()
