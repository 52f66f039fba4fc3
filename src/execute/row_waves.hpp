// Waves of rows. The CPU packs the rows end to end from a table that describes them, and a method
// says how the wave then moves between staging and the other side.
#pragma once

#include "execute/host_rows.hpp"
#include "execute/pipeline.hpp"

namespace cbx::impl {

class row_waves : public wave_source {
 public:
  row_waves(stream_queue& out, const step& work)
      : out_(out), step_(work), cutter_(work, true, out.least_wave_size()) {}

  void run() { run_pipeline(out_, *this, step_); }

  [[nodiscard]] bool done() const override { return cutter_.done(); }
  [[nodiscard]] std::size_t room_wanted(std::size_t target, std::size_t most) const override {
    return std::min({target, most, cutter_.room_for_rest()});
  }

  contents cut(std::size_t lane, const pinned_block& staging) override {
    shape_table& table = table_in(lane);
    const room& place = rooms_[lane] = room_in(staging, step_);
    cutter_.cut(place.mover, place.size, table);
    packing_[lane] = {table, table.bytes.data(), step_.rows.indices(), place.host - place.mover,
                      is_staged(step_.src) ? row_move::to_staging : row_move::from_staging};
    if (step_.how->uses_scratch && is_staged(step_.dst)) {
      packing_[lane].how = stores::draining;
    }
    return {table.payload_size + table.bytes.size(), table.payload, table.payload_size};
  }

  [[nodiscard]] shared_work packing(std::size_t lane, stores /*how*/) const override {
    return packing_[lane].work();
  }

  void give_packing(std::size_t lane, stores /*how*/, host_task& task) const override {
    give_rows(task, table_in(lane), step_.rows.indices(), packing_[lane].to_host,
              packing_[lane].move);
  }

 protected:
  ~row_waves() = default;

  [[nodiscard]] shape_table& table_in(std::size_t lane) const {
    return out_.workspace().row_tables[lane];
  }

  stream_queue& out_;
  const step& step_;
  std::array<room, tuning::waves_in_flight> rooms_{};

 private:
  table_cutter cutter_;
  std::array<host_rows, tuning::waves_in_flight> packing_{};
};

}  // namespace cbx::impl
