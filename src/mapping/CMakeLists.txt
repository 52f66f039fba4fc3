target_sources(cbx_internals PRIVATE layout.cpp mapping.cpp pointers.cpp spaces.cpp)

set(capi "${PROJECT_SOURCE_DIR}/capi")
target_sources(cbx PRIVATE "${capi}/mapping.cpp" "${capi}/pool.cpp" "${capi}/spaces.cpp")
