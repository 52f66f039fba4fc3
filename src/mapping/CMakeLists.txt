target_sources(cbx_internals PRIVATE
  layout.cpp
  mapping.cpp
  pointers.cpp
  ranges.cpp
  spaces.cpp
  transfer.cpp)
