// Waves of chunks or runs of any sizes. Each chunk is packed after the last, and a method says how
// the wave then moves between staging and the other side.
#pragma once

#include "execute/pipeline.hpp"

namespace cbx::impl {

class chunk_waves : public wave_source {
 public:
  chunk_waves(stream_queue& out, const step& work) : out_(out), step_(work), cutter_(work) {}

  void run() { run_pipeline(out_, *this, step_); }

  [[nodiscard]] bool done() const override { return cutter_.done(); }
  [[nodiscard]] std::size_t room_wanted(std::size_t target, std::size_t most) const override {
    return cutter_.room_wanted(target, most);
  }

  contents cut(std::size_t lane, const pinned_block& staging) override {
    cutter_.cut(room_in(staging, step_), wave_in(lane));
    return {wave_in(lane).used, wave_in(lane).payload, wave_in(lane).table_offset};
  }

  [[nodiscard]] shared_work packing(std::size_t lane, stores how) const override {
    return copying(wave_in(lane).packs.view(), wave_in(lane).payload, how);
  }

  void give_packing(std::size_t lane, stores how, host_task& task) const override {
    task.copies.append(wave_in(lane).packs.view());
    task.work = copying(task.copies.view(), wave_in(lane).payload, how);
  }

 protected:
  ~chunk_waves() = default;

  [[nodiscard]] wave& wave_in(std::size_t lane) const { return out_.workspace().waves[lane]; }

  stream_queue& out_;
  const step& step_;

 private:
  wave_cutter cutter_;
};

}  // namespace cbx::impl
