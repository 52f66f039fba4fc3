add_library(cbx_shapes_rig STATIC generators.cpp rig.cpp)
target_link_libraries(cbx_shapes_rig PUBLIC cbx_fixture)
target_compile_options(cbx_shapes_rig PRIVATE -O1)

# The small random shapes need no workers, and would double ThreadSanitizer's time here.
if(CBX_SANITIZE MATCHES "thread")
  set(filter "~[small]")
endif()

cbx_add_suite(shapes bad_input.cpp cases.cpp indexed.cpp layers.cpp mixed.cpp plans.cpp random.cpp
  transposes.cpp ARGUMENTS ${filter})
target_link_libraries(test_shapes PRIVATE cbx_shapes_rig)
if(NOT CBX_SANITIZE)
  cbx_add_test_on(12.0-no-kernels shapes test_shapes "[random]")
endif()
cbx_add_test_on(13.0 shapes_reset test_shapes "[reset]")
cbx_add_test_on(gpu shapes_reset test_shapes "[reset]")

# The sweeps run one thread at a time, and leave ThreadSanitizer nothing to find.
if(NOT CBX_SANITIZE MATCHES "thread")
  cbx_add_suite(shapes_faults faults.cpp ../faults/heap.cpp ../faults/trial.cpp ON host 13.0 gpu)
  target_link_libraries(test_shapes_faults PRIVATE cbx_shapes_rig)
endif()

add_executable(example_kv_swap "${PROJECT_SOURCE_DIR}/docs/examples/kv_swap.c")
target_link_libraries(example_kv_swap PRIVATE cbx)
foreach(target IN ITEMS host 13.0)
  cbx_add_test_on(${target} example_kv_swap example_kv_swap)
endforeach()

add_executable(example_stencil)
cbx_add_user_cuda(example_stencil "${PROJECT_SOURCE_DIR}/docs/examples/stencil.cu")
cbx_add_test_on(host example_stencil example_stencil)

foreach(example IN ITEMS example_kv_swap example_stencil)
  cbx_add_test_on(gpu ${example} ${example})
endforeach()
