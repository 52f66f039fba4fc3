# The stand-in driver runs no kernel until it is asked to wait, so it cannot play a resident one.

cbx_add_unit_test(ring_wire wire.cpp)
set_tests_properties(ring_wire PROPERTIES ENVIRONMENT CBX_BACKEND=host)
cbx_add_test_on(gpu ring_wire test_ring_wire)

# The model is one thread and three million states: sanitizers would only make it slow.
if(NOT CBX_SANITIZE)
  add_library(cbx_ring_model OBJECT actors.cpp search.cpp)
  target_link_libraries(cbx_ring_model PRIVATE cbx_internals)
  target_compile_options(cbx_ring_model PRIVATE -O2)
  cbx_add_unit_test(ring_handshake handshake.cpp $<TARGET_OBJECTS:cbx_ring_model>)
endif()

add_library(cbx_ring_rig STATIC rig.cpp)
target_link_libraries(cbx_ring_rig PUBLIC cbx_fixture)
cbx_add_user_cuda(cbx_ring_rig kernels.cu)

cbx_add_suite(ring commands.cpp faults.cpp parking.cpp wrapper.cpp ON host gpu)
target_link_libraries(test_ring PRIVATE cbx_ring_rig)

foreach(program IN ITEMS endings soak)
  add_executable(test_ring_${program} ${program}.cpp)
  target_link_libraries(test_ring_${program} PRIVATE cbx_ring_rig)
endforeach()
foreach(target IN ITEMS host gpu)
  cbx_add_test_on(${target} ring_soak test_ring_soak)
  foreach(ending IN ITEMS exit stuck fork)
    cbx_add_test_on(${target} ring_${ending} test_ring_endings ${ending})
  endforeach()
endforeach()
cbx_add_test_on(gpu ring_soak_narrow test_ring_soak 2000000 96)
cbx_add_test_on(gpu ring_trap test_ring_endings trap)
cbx_add_test_on(gpu ring_reset test_ring_endings reset)

add_executable(example_ring_filter)
cbx_add_user_cuda(example_ring_filter "${PROJECT_SOURCE_DIR}/docs/examples/ring_filter.cu")
cbx_add_test_on(gpu example_ring_filter example_ring_filter)
