#include "execute/row_movers.hpp"

#include <cstring>

#include "copy/chunks.hpp"
#include "execute/host_rows.hpp"
#include "execute/launches.hpp"

namespace cbx::impl {
namespace {

// Rows are listed this many at a time, so that memory stays bounded.
constexpr std::size_t listed_rows = 8192;

// Collects rows for `flush(chunk_span)`.
template <class Flush>
class row_lister {
 public:
  row_lister(buffer<chunk>& storage, Flush flush) : chunks_(storage), flush_(flush) {
    chunks_.clear();
  }

  void add(address dst, address src, std::size_t size) {
    if (chunks_.size() == listed_rows) {
      finish();
    }
    chunks_.push({pointer_to(dst), pointer_to(src), size});
  }

  void finish() {
    if (!chunks_.empty()) {
      flush_(chunks_.view());
      chunks_.clear();
    }
  }

 private:
  buffer<chunk>& chunks_;
  Flush flush_;
};

class shape_mover final : public wave_source {
 public:
  shape_mover(call& self, const shape_step& work, const pattern_set& set,
              const row_indices& indices, shape_workspace& scratch)
      : call_(self),
        patterns_(work.patterns),
        set_(set),
        indices_(indices),
        scratch_(scratch),
        dst_(work.patterns.front().dst_access),
        src_(work.patterns.front().src_access),
        by_kernel_(work.way == shape_way::staged_kernel),
        staged_(by_kernel_ || work.way == shape_way::staged),
        cutter_(work.patterns, set, indices, staged_,
                std::min(self.slice_size(), staged_ ? smallest_wave : SIZE_MAX)) {}

  void run_kernel() {
    shape_table& table = scratch_.tables[0];
    while (!done()) {
      cutter_.cut(0, largest_table(call_), table);
      kernels::few_shapes_arguments few{};
      if (table.bytes.size() == table.records_size && table.records_size <= sizeof few.table &&
          call_.target().caps().inline_arguments) {
        std::memcpy(few.table, table.bytes.data(), table.records_size);
        few.common.lists = indices_.lists;
        call_.launch(few, share(table, few.common));
      } else {
        with_table(call_, table.bytes.data(), table.bytes.size(),
                   [&](address at) { launch(table, at); });
      }
    }
  }

  void run_staged() {
    std::size_t rows = 0;
    std::size_t bytes = 0;
    for (const pattern& one : patterns_) {
      rows += one.form.rows;
      bytes += one.form.rows * one.form.row_size;
    }
    run_pipeline(call_, *this, {is_staged(src_), is_staged(src_) ? src_ : dst_, rows / 8, bytes});
  }

  void run_on_cpu() {
    const bool now = dst_ == access_mode::during_call || call_.access().synchronous;
    if (now) {
      call_.target().sync_stream(call_.stream());
    }
    shape_table& table = scratch_.tables[0];
    while (!done()) {
      cutter_.cut(0, call_.slice_size(), table);
      if (now) {
        const host_rows rows(table, table.bytes.data(), indices_, 0, row_move::direct);
        thread_pool::job job;
        job.start(call_.workers(), rows.work(), call_.workers_for(0, rows.work().bytes));
        call_.result().queued = true;
      } else {
        defer_rows(table, row_move::direct);
      }
    }
    call_.note(route::async);
  }

  void run_as_chunks(bool try_planes) {
    row_lister lister(scratch_.chunks, [&](chunk_span chunks) { copy_chunks(call_, chunks); });
    for (const pattern& one : patterns_) {
      const std::size_t size = one.form.row_size;
      const auto stack = try_planes ? planes_of(one, set_, largest_pitch) : std::nullopt;
      if (!stack) {
        for_rows(one.form, set_.axes_of(one), indices_.lists, 0, one.form.rows,
                 [&](address dst, address src) { lister.add(dst, src, size); });
        continue;
      }
      const auto& [form, inner] = stack->corners;
      const kernels::axis rows = stack->rows;
      for_rows(form, inner, {}, 0, form.rows, [&](address dst, address src) {
        if (!transfer({{pointer_to(dst), pointer_to(src), size},
                       rows.extent,
                       rows.dst_stride,
                       rows.src_stride})) {
          for (std::size_t row = 0; row < rows.extent; ++row) {
            lister.add(dst + row * rows.dst_stride, src + row * rows.src_stride, size);
          }
        }
      });
    }
    lister.finish();
  }

  [[nodiscard]] bool done() const override { return cutter_.done(); }

  [[nodiscard]] std::size_t room_wanted(std::size_t target, std::size_t most) const override {
    return std::min({target, most, cutter_.room_for_rest()});
  }

  contents cut(std::size_t lane, const pinned_block& staging) override {
    shape_table& table = scratch_.tables[lane];
    const address host = address_of(staging.host);
    rooms_[lane] = {host, by_kernel_ ? staging.device : host, staging.size};
    cutter_.cut(rooms_[lane].mover, staging.size, table);
    packing_[lane] = {table, table.bytes.data(), indices_, host - rooms_[lane].mover,
                      packing_move()};
    return {table.payload_size + table.bytes.size(), table.payload};
  }

  void write_table(std::size_t lane, const staging_lease& lease) override {
    const shape_table& one = scratch_.tables[lane];
    write_staging(call_, lease,
                  {pointer_to(rooms_[lane].host + one.payload_size), one.bytes.data(),
                   by_kernel_ ? one.bytes.size() : 0});
  }

  [[nodiscard]] shared_work packing(std::size_t lane, stores /*how*/) const override {
    return packing_[lane].work();
  }

  void give_packing(std::size_t lane, stores /*how*/, host_task& task) const override {
    give_rows(task, scratch_.tables[lane], indices_, packing_[lane].to_host, packing_move());
  }

  void submit(std::size_t lane) override {
    const shape_table& one = scratch_.tables[lane];
    if (by_kernel_) {
      launch(one, rooms_[lane].mover + one.payload_size);
    } else if (on_device(dst_) || on_device(src_)) {
      transfer(one);
    } else {
      defer_rows(one, row_move::from_staging);
      call_.note(route::async);
    }
  }

 private:
  [[nodiscard]] row_move packing_move() const {
    return is_staged(src_) ? row_move::to_staging : row_move::from_staging;
  }

  unsigned share(const shape_table& table, kernels::shape_arguments& arguments) const {
    return share_shapes(table, !on_device(src_), call_.blocks_for(dst_, src_), arguments);
  }

  void launch(const shape_table& table, address at) {
    kernels::shape_arguments arguments{};
    arguments.table = at;
    arguments.lists = table.lists_at(at, indices_);
    call_.launch(arguments, share(table, arguments));
  }

  void defer_rows(const shape_table& table, row_move move) {
    auto task = call_.new_task();
    give_rows(*task, table, indices_, 0, move);
    const unsigned helpers = call_.workers_for(0, task->work.bytes);
    call_.defer(std::move(task), helpers);
  }

  bool transfer(const plane& bytes) {
    if (!call_.target().try_copy_plane(bytes, call_.stream())) {
      return false;
    }
    call_.result().queued = true;
    ++call_.result().report.transfers;
    call_.note(route::async);
    return true;
  }

  // A driver copy for each row, or for each stretch of rows that touch on the device.
  void transfer(const shape_table& table) {
    const bool upload = on_device(dst_);
    const route wanted = call_.asked().preferred;
    const bool batch = wanted != route::async && wanted != route::coalesce;
    row_lister lister(scratch_.chunks,
                      [&](chunk_span chunks) { call_.note(call_.transfer(chunks, batch)); });
    const kernels::index_lists lists = table.lists_at(address_of(table.bytes.data()), indices_);
    for_records(
        table.bytes.data(), table.records_size,
        [&](const kernels::shape& form, const kernels::axis* inner, std::size_t /*at*/) {
          address staged = form.staged;
          address begin = 0;
          std::size_t size = 0;
          const auto close = [&] {
            while (size != 0) {
              const std::size_t part = std::min(size, call_.scratch().map.end_of(begin) - begin);
              lister.add(upload ? begin : staged, upload ? staged : begin, part);
              begin += part;
              staged += part;
              size -= part;
            }
          };
          for_rows(form, inner, lists, form.first_row, form.rows, [&](address dst, address src) {
            if (const address at = upload ? dst : src; at != begin + size) {
              close();
              begin = at;
            }
            size += form.row_size;
          });
          close();
        });
    lister.finish();
  }

  call& call_;
  std::span<const pattern> patterns_;
  const pattern_set& set_;
  const row_indices& indices_;
  shape_workspace& scratch_;
  access_mode dst_;
  access_mode src_;
  bool by_kernel_;  // between staging and the device
  bool staged_;
  table_cutter cutter_;
  std::array<room, waves_in_flight> rooms_{};
  std::array<host_rows, waves_in_flight> packing_{};
};

}  // namespace

void move_patterns(call& self, const shape_step& work, const pattern_set& set,
                   const row_indices& indices, shape_workspace& scratch) {
  shape_mover mover(self, work, set, indices, scratch);
  switch (work.way) {
    case shape_way::kernel:
      return mover.run_kernel();
    case shape_way::staged_kernel:
    case shape_way::staged:
      return mover.run_staged();
    case shape_way::cpu:
      return mover.run_on_cpu();
    case shape_way::planes:
    case shape_way::chunks:
      return mover.run_as_chunks(work.way == shape_way::planes);
  }
}

}  // namespace cbx::impl
