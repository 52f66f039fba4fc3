target_sources(cbx_internals PRIVATE
  patterns.cpp
  request.cpp)
