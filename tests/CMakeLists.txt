find_package(Catch2 REQUIRED)

# Away from the other libraries, so that only a test that asks for the stand-in driver finds it.
set(cbx_stand_in_dir "${PROJECT_BINARY_DIR}/stand_in")
include(support/functions.cmake)
include(release_1_0/examples.cmake)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH directory)
  add_subdirectory("${directory}")
endforeach()

file(GLOB examples CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/examples/CMakeLists.txt")
if(examples)
  add_subdirectory("${PROJECT_SOURCE_DIR}/docs/examples" examples)
endif()
