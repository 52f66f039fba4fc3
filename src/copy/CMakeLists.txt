target_sources(cbx_internals PRIVATE
  call.cpp
  chunks.cpp
  device_list.cpp
  rows.cpp
  stored_plan.cpp)
