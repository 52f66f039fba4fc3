target_sources(cbx_internals PRIVATE
  execute.cpp
  host_rows.cpp
  inline_launch.cpp
  launches.cpp
  offsets.cpp
  pipeline.cpp
  recording.cpp
  row_movers.cpp)
