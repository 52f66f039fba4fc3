cbx_add_unit_test(kernels driver_errors.cpp tiles.cpp)
