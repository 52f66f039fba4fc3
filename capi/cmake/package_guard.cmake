# Read by CPack before it packs.
if(CPACK_CBX_TOOLKIT VERSION_GREATER_EQUAL 13)
  message(FATAL_ERROR "This build has kernels from CUDA ${CPACK_CBX_TOOLKIT}, which 12.x drivers "
    "cannot load. Configure with -DCUDAToolkit_ROOT=<a 12.x toolkit>, or run `.ci/run packages`.")
endif()
