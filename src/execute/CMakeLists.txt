# A new method needs no line here.
file(GLOB methods CONFIGURE_DEPENDS methods/*.cpp)
target_sources(cbx_internals PRIVATE
  event_relay.cpp
  host_rows.cpp
  offsets.cpp
  pipeline.cpp
  queue.cpp
  recording.cpp
  scratch_relay.cpp
  stream_queue.cpp
  ${methods})
