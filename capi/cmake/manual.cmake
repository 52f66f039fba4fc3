# cbx_install_manual(<destination> <component>)
#
# The files lie as they do in the sources, headers included, so that the pages' links hold.
function(cbx_install_manual destination component)
  cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../..")
  install(FILES "${root}/README.md" DESTINATION "${destination}" COMPONENT ${component})
  # The examples' CMakeLists.txt works only as a part of the tests.
  install(DIRECTORY "${root}/docs" "${root}/include"
    DESTINATION "${destination}" COMPONENT ${component}
    PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
endfunction()
