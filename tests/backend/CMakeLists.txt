cbx_add_unit_test(kernels words.cpp)
