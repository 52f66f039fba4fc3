# The library as its users meet it: headers, exports, installs, and life inside their processes.

function(cbx_add_script_test name)
  add_test(NAME capi.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh" ${ARGN})
  set_tests_properties(capi.${name} PROPERTIES LABELS package TIMEOUT 900
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER};CMAKE=${CMAKE_COMMAND}")
endfunction()

# A sanitized library needs its sanitizer, which a user's program does not have.
if(NOT CBX_SANITIZE)
  cbx_add_script_test(headers)
  cbx_add_script_test(exports $<TARGET_FILE:cbx>)
  cbx_add_script_test(install "${PROJECT_BINARY_DIR}" ${CBX_BUILD_TOOLS})
  cbx_add_script_test(fetch_content "-DCUDAToolkit_ROOT=${CUDAToolkit_BIN_DIR}/.."
    -DCBX_WERROR=${CBX_WERROR} -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER})
  include(abi.cmake)
endif()

add_test(NAME capi.layers COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/layers.py" "${PROJECT_SOURCE_DIR}/src")

add_executable(capi_linked consumer/linked.c)
target_link_libraries(capi_linked PRIVATE cbx)

add_executable(capi_loaded loaded.c)
target_include_directories(capi_loaded PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(capi_loaded PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(capi_loaded cbx)

find_package(spdlog REQUIRED)
foreach(program process bad_driver own_logger own_runtime)
  add_executable(capi_${program} ${program}.cpp)
  target_link_libraries(capi_${program} PRIVATE cbx Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(capi_${program} PRIVATE -O0)
endforeach()
target_link_libraries(capi_own_logger PRIVATE spdlog::spdlog)
set_target_properties(capi_own_logger PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(capi_own_runtime PRIVATE CUDA::cudart_static)

foreach(target host 13.0 gpu)
  cbx_add_test_on(${target} capi.linked capi_linked)
  cbx_add_test_on(${target} capi.loaded capi_loaded $<TARGET_FILE:cbx>)
  foreach(scenario exit_in_flight exit_beside_a_call static_destructor first_use_in_destructor
          thread_destructor fork_before_use fork_after_use setting_for_no_device)
    cbx_add_test_on(${target} capi.${scenario} capi_process ${scenario})
  endforeach()
endforeach()
cbx_add_test_on(host capi.own_logger capi_own_logger)
cbx_add_test_on(gpu capi.own_runtime capi_own_runtime)

cbx_add_test_on(host capi.driver.missing capi_bad_driver absent "cannot be loaded")
cbx_add_test_on(stub capi.driver capi_bad_driver absent "stub")
cbx_add_test_on(no-device capi.driver capi_bad_driver absent "sees no GPU")
cbx_add_test_on(11.8 capi.driver capi_bad_driver error "CUDA 11.8")
cbx_add_test_on(broken capi.driver capi_bad_driver error "cuInit")

# The toolkit's own stub, where it has one, in the stand-in's place.
if(CUDA_cuda_driver_LIBRARY MATCHES "/stubs/")
  set(cbx_stand_in_dir "${CMAKE_CURRENT_BINARY_DIR}/stub")
  file(MAKE_DIRECTORY "${cbx_stand_in_dir}")
  file(CREATE_LINK "${CUDA_cuda_driver_LIBRARY}" "${cbx_stand_in_dir}/libcuda.so.1" SYMBOLIC)
  cbx_add_test_on(toolkit-stub capi.driver capi_bad_driver absent "stub")
endif()
