// The staging pipeline. It cuts a staged step into *waves*, each of which fits one lease of pinned
// memory, and overlaps the CPU's copying for one wave with the transfer of others. A method says
// what its waves hold by implementing `wave_source`.
#pragma once

#include "execute/stream_queue.hpp"

namespace cbx::impl {

// Up to `tuning::waves_in_flight` waves exist at once, and `lane` says which is meant.
class wave_source {
 public:
  struct contents {
    std::size_t used;          // bytes of the staging
    std::size_t payload;       // for the report
    std::size_t table_offset;  // where a kernel's table follows the payload
  };

  [[nodiscard]] virtual bool done() const = 0;
  // Bytes of staging for the next wave: about `target`, and at most `most`.
  [[nodiscard]] virtual std::size_t room_wanted(std::size_t target, std::size_t most) const = 0;
  virtual contents cut(std::size_t lane, const pinned_block& staging) = 0;

  // Writes what a kernel needs in staging besides the payload.
  virtual void write_table(std::size_t /*lane*/, const staging_lease& /*lease*/) {}
  // The copying between the caller's host memory and staging: to do now, or for a task to own.
  [[nodiscard]] virtual shared_work packing(std::size_t lane, stores how) const = 0;
  virtual void give_packing(std::size_t lane, stores how, host_task& task) const = 0;
  // Queues the moves between staging and the other side.
  virtual void submit(std::size_t lane) = 0;
  // Says that the waves that are cut from now on will be packed in stream order.
  virtual void pack_in_stream() {}

 protected:
  ~wave_source() = default;
};

// A kernel finds staging at its device address, and the driver and the CPU at its host address.
inline room room_in(const pinned_block& staging, const step& work) {
  const address host = address_of(staging.host);
  return {host, work.how->reported == route::kernel ? staging.device : host, staging.size};
}

void run_pipeline(stream_queue& out, wave_source& source, const step& work);

}  // namespace cbx::impl
