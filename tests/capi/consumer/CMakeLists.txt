# A user's project. It takes cbx from an install or, with -DFETCH_FROM=<git URL>, from source.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

if(FETCH_FROM)
  include(FetchContent)
  FetchContent_Declare(cbx GIT_REPOSITORY "${FETCH_FROM}" GIT_TAG main)
  FetchContent_MakeAvailable(cbx)
else()
  find_package(cbx 1.0 REQUIRED)
endif()

add_executable(from_c linked.c)
target_link_libraries(from_c PRIVATE cbx::cbx)

add_executable(from_cpp linked.cpp)
target_compile_features(from_cpp PRIVATE cxx_std_20)
target_link_libraries(from_cpp PRIVATE cbx::cbx)
