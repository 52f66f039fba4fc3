# For add_subdirectory. It gives the same targets as find_package(cbx_fortran).
cmake_minimum_required(VERSION 3.22)
project(cbx_fortran LANGUAGES C Fortran)
include(cbx_fortranConfig.cmake)
