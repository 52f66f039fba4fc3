target_sources(cbx_internals PRIVATE
  chunks.cpp
  explain.cpp
  method.cpp
  row_tables.cpp
  rows.cpp
  runs.cpp
  tiling.cpp
  transposes.cpp
  waves.cpp)
