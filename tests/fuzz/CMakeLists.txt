# The fuzz targets as ordinary tests, over the inputs in corpus/. `run` fuzzes them with libFuzzer.

add_library(fuzz_replay OBJECT replay.cpp)
add_executable(fuzz_settings settings.cpp)
add_executable(fuzz_planner planner.cpp plan_check.cpp)
foreach(target replay settings planner)
  target_compile_options(fuzz_${target} PRIVATE -O0)
endforeach()
foreach(target settings planner)
  target_link_libraries(fuzz_${target} PRIVATE fuzz_replay cbx_internals)
  add_test(NAME fuzz.${target} COMMAND fuzz_${target} "${CMAKE_CURRENT_SOURCE_DIR}/corpus/${target}")
  set_tests_properties(fuzz.${target} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()
