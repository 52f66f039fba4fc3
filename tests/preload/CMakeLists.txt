# The random programs let a second thread write to a source on purpose.
if(CBX_SANITIZE MATCHES thread)
  return()
endif()

# cbx-run, around a program that knows only the driver. It is linked to the stand-in for the sake of
# its symbols, and runs on whichever libcuda.so.1 the loader finds.
add_executable(preload_program copy_call.cpp random.cpp rig.cpp scenarios.cpp)
target_include_directories(preload_program PRIVATE .. "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(preload_program PRIVATE
  cbx_stand_in cbx_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(preload_program PRIVATE -O1)
set_target_properties(preload_program PROPERTIES SKIP_BUILD_RPATH ON)
add_dependencies(preload_program cbx-run)

set(tests "${CMAKE_CURRENT_SOURCE_DIR}/run_tests.py" $<TARGET_FILE_DIR:cbx-run>)
if(CBX_SANITIZE)
  cbx_add_test_on(13.0 preload ${tests} Scenarios Differential)
  return()
endif()

cbx_add_test_on(13.0 preload.launcher ${tests} Launcher Reports)
foreach(target 12.0 12.8 13.0 gpu)
  cbx_add_test_on(${target} preload.scenarios ${tests} Scenarios)
  cbx_add_test_on(${target} preload.differential ${tests} Differential)
endforeach()
# These compile their programs when they run, so that a machine with no GPU does not.
cbx_add_test_on(gpu preload.programs ${CMAKE_COMMAND} -E env "NVCC=${CUDAToolkit_NVCC_EXECUTABLE}"
  "CC=${CMAKE_C_COMPILER}" ${tests} Programs)
