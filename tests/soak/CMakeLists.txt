add_executable(test_soak main.cpp worker.cpp)
target_link_libraries(test_soak PRIVATE cbx_fixture)

foreach(target host 12.0 13.0)
  cbx_add_test_on(${target} soak test_soak)
endforeach()
cbx_add_test_on(gpu soak test_soak --chunks 10000000 --threads 8)
