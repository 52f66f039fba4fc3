# A sanitized library needs its sanitizer, which Julia does not have.
if(CBX_SANITIZE)
  return()
endif()

find_program(CBX_JULIA julia)
if(NOT CBX_JULIA)
  cbx_skip_without(julia julia) # from ../fortran, like the scripts that both languages use
  return()
endif()

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(shared "${PROJECT_SOURCE_DIR}/tests/fortran")

# Nearly all of these tests' time is compiling, hence -O0.
set(environment env "JULIA_DEPOT_PATH=${CMAKE_CURRENT_BINARY_DIR}/depot:")
set(package "JULIA_LOAD_PATH=${PROJECT_SOURCE_DIR}/capi/julia:@stdlib")
set(julia ${environment} "${package}:${here}/mock")
set(run "${CBX_JULIA}" --startup-file=no -O0)
set(library CBX_LIBRARY=$<TARGET_FILE:cbx>)

cbx_add_test_on(host julia.install "${here}/install.sh" "${PROJECT_BINARY_DIR}" "${CBX_JULIA}")
set_property(TEST julia.install.host APPEND PROPERTY ENVIRONMENT "CMAKE=${CMAKE_COMMAND}")
set_tests_properties(julia.install.host PROPERTIES TIMEOUT 900)
cbx_add_test_on(host julia.bench ${julia} ${library} ${run}
  "${PROJECT_SOURCE_DIR}/bench/bindings/lists.jl" $<TARGET_FILE:bench_beside_c> 1)
foreach(target 13.0 gpu)
  cbx_add_test_on(${target} julia.waiting ${julia} ${library} ${run} -t 2 "${here}/waiting.jl")
  cbx_add_test_on(${target} julia.extension ${julia} ${library} ${run} "${here}/extension.jl")
endforeach()
cbx_add_test_on(13.0 julia.extension_5 ${environment} "${package}:${here}/mock_5" ${library} ${run}
  "${here}/extension_5.jl")
cbx_add_test_on(host release_1_0.julia_first ${julia} ${library} ${run} "${old_examples}/first.jl")

add_test(NAME julia.header COMMAND "${shared}/check_header.py" "${CMAKE_CXX_COMPILER}"
  ${run} --compile=min "${here}/mirror.jl")
add_test(NAME julia.loading COMMAND ${julia} "CC=${CMAKE_C_COMPILER}" "${shared}/loading.sh"
  ${run} --compile=min -e "import CBX" -e "CBX.version()")
set_tests_properties(julia.header julia.loading PROPERTIES LABELS package TIMEOUT 300)
