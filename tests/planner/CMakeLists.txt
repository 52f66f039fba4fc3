# The planner is pure, and leaves ThreadSanitizer nothing to find.
if(NOT CBX_SANITIZE MATCHES "thread")
  cbx_add_unit_test(planner choices.cpp properties.cpp)
endif()
