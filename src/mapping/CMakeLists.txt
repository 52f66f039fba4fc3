target_sources(cbx_internals PRIVATE
  bundle.cpp
  layout.cpp
  mapping.cpp
  pointers.cpp
  ranges.cpp
  spaces.cpp
  transfer.cpp)
