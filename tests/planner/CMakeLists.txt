cbx_add_unit_test(planner choices.cpp properties.cpp)
