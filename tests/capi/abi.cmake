# The targets abi_check and abi_baseline. abidiff reads debug information, so they use a twin of
# the library whose entry points are compiled with it.

get_target_property(entry_points cbx SOURCES)
list(TRANSFORM entry_points PREPEND "${PROJECT_SOURCE_DIR}/capi/" REGEX "^[^/]")
add_library(cbx_abi SHARED EXCLUDE_FROM_ALL ${entry_points})
foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS LINK_OPTIONS LINK_DEPENDS LINK_LIBRARIES
        CXX_VISIBILITY_PRESET SOVERSION)
  get_target_property(value cbx ${property})
  set_property(TARGET cbx_abi PROPERTY ${property} "${value}")
endforeach()
target_compile_options(cbx_abi PRIVATE -O0 -g)
set_target_properties(cbx_abi PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF OUTPUT_NAME cbx
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/abi")

foreach(action check baseline)
  add_custom_target(abi_${action}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/abi.sh" ${action} $<TARGET_FILE:cbx_abi> USES_TERMINAL)
endforeach()
