add_library(cbx_mapping_rig STATIC rig.cpp)
target_link_libraries(cbx_mapping_rig PUBLIC cbx_fixture)
if(CBX_ARCHITECTURES STREQUAL "all")
  set(CBX_ARCHITECTURES 75)  # and PTX, for every later GPU
endif()
cbx_embed_kernels(cbx_mapping_rig cbx_mapping_test_fatbin kernels.cu)

cbx_add_suite(mapping bad_input.cpp kinds.cpp modes.cpp random.cpp spaces.cpp ON host 12.0 13.0 gpu)
target_link_libraries(test_mapping PRIVATE cbx_mapping_rig)
if(NOT CBX_SANITIZE MATCHES "thread")
  cbx_add_test_on(12.0-no-kernels mapping test_mapping "[random]")
endif()

cbx_add_suite(mapping_faults faults.cpp ../faults/heap.cpp ../faults/trial.cpp ON host 13.0)
target_link_libraries(test_mapping_faults PRIVATE cbx_mapping_rig)

cbx_add_unit_test(mapping_units units.cpp)
