target_sources(cbx_internals PRIVATE
  bundle.cpp layout.cpp mapping.cpp pointers.cpp ranges.cpp spaces.cpp spare_blocks.cpp transfer.cpp)

set(capi "${PROJECT_SOURCE_DIR}/capi")
target_sources(cbx PRIVATE "${capi}/mapping.cpp" "${capi}/pool.cpp" "${capi}/spaces.cpp")
