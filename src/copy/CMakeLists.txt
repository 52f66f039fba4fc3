target_sources(cbx_internals PRIVATE
  call.cpp
  chunks.cpp
  rows.cpp
  stored_plan.cpp)
