# The installed tree, which names no absolute path and so can be moved, and the packages of it.

include(CMakePackageConfigHelpers)
include("${CMAKE_CURRENT_LIST_DIR}/manual.cmake")

set(cmake_dir "${CMAKE_INSTALL_LIBDIR}/cmake/cbx")
set(pkgconfig_dir "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

install(TARGETS cbx EXPORT cbx
  LIBRARY COMPONENT cbx_runtime NAMELINK_COMPONENT cbx_development)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/cbx" TYPE INCLUDE COMPONENT cbx_development)
cbx_install_manual("${CMAKE_INSTALL_DOCDIR}" cbx_manual)

# The library has no public dependency, so its export file is the whole package.
install(EXPORT cbx NAMESPACE cbx:: FILE cbxConfig.cmake
  DESTINATION "${cmake_dir}" COMPONENT cbx_development)
write_basic_package_version_file(cbxConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/cbxConfigVersion.cmake"
  DESTINATION "${cmake_dir}" COMPONENT cbx_development)

file(RELATIVE_PATH pkgconfig_to_include
  "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/cbx.pc.in" cbx.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/cbx.pc"
  DESTINATION "${pkgconfig_dir}" COMPONENT cbx_development)

# These bindings ship as source: a Fortran .mod file belongs to one compiler version.
foreach(language fortran julia)
  if(EXISTS "${PROJECT_SOURCE_DIR}/capi/${language}")
    install(DIRECTORY "${PROJECT_SOURCE_DIR}/capi/${language}/"
      DESTINATION "${CMAKE_INSTALL_DATADIR}/cbx_${language}" COMPONENT cbx_development
      REGEX "/capi/${language}/(build|Manifest\\.toml)$" EXCLUDE)
  endif()
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The cbx project")
  set(CPACK_PACKAGE_VENDOR "${CPACK_PACKAGE_CONTACT}")
  set(CPACK_PACKAGE_FILE_NAME "cbx-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_PACKAGE_DESCRIPTION
    "The library, its headers and manual, cbx-run, cbx-info and cbx-bench. No CUDA toolkit is
needed: cbx opens the NVIDIA driver at first use, and runs on the CPU without one.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_CBX_TOOLKIT "${CUDAToolkit_VERSION}")
  set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_LIST_DIR}/package_guard.cmake")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
