if(NOT CBX_BUILD_TOOLS)
  return()
endif()

# Loaded in front of libcbx, to show that the benchmark notices a wrong byte or a slowdown.
add_library(bench_faults MODULE faults.c)
target_include_directories(bench_faults PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(bench_faults PRIVATE ${CMAKE_DL_LIBS})

# A sanitizer has to be the first library loaded, and refuses RTLD_DEEPBIND.
if(NOT CBX_SANITIZE)
  foreach(target host gpu)
    cbx_add_test_on(${target} bench.faults
      "${CMAKE_CURRENT_SOURCE_DIR}/tools_test.py" $<TARGET_FILE_DIR:cbx-bench> Faults)
    set_property(TEST bench.faults.${target} APPEND PROPERTY
      ENVIRONMENT FAULTS_LIBRARY=$<TARGET_FILE:bench_faults>)
  endforeach()
  cbx_add_test_on(13.0 bench.against
    "${CMAKE_CURRENT_SOURCE_DIR}/tools_test.py" $<TARGET_FILE_DIR:cbx-bench> Against)
  set_property(TEST bench.against.13.0 APPEND PROPERTY
    ENVIRONMENT BUILT_LIBRARY=$<TARGET_FILE:cbx> FAULTS_LIBRARY=$<TARGET_FILE:bench_faults>)
endif()
cbx_add_test_on(host bench
  "${CMAKE_CURRENT_SOURCE_DIR}/tools_test.py" $<TARGET_FILE_DIR:cbx-bench> Bench Info)
cbx_add_test_on(12.0 bench.info
  "${CMAKE_CURRENT_SOURCE_DIR}/tools_test.py" $<TARGET_FILE_DIR:cbx-bench> InfoOnOldDriver)

cbx_add_catch_program(bench_judging judging.cpp programs.cpp)
target_link_libraries(test_bench_judging PRIVATE cbx_unit_main cbx_bench_rows)
cbx_add_test_on(host bench.judging test_bench_judging)
