// Pageable rows that are touched in stream order are packed into staging, and go between there and
// the device by driver copies. Listed as chunks instead, every row would be held in memory until
// the stream reached it.
#include "execute/methods.hpp"
#include "execute/row_waves.hpp"
#include "execute/transfer_list.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

template <bool Batch>
class driver_row_waves final : public row_waves {
 public:
  using row_waves::row_waves;

  // Rows that touch on the device make one transfer.
  void submit(std::size_t lane) override {
    const shape_table& table = table_in(lane);
    const bool upload = on_device(step_.dst);
    const kernels::index_lists lists =
        table.lists_at(address_of(table.bytes.data()), step_.rows.indices());
    transfer_list transfers(out_, step_, Batch);
    for_records(
        table.bytes.data(), table.records_size,
        [&](const kernels::shape& form, const kernels::axis* inner, std::size_t /*at*/) {
          address staged = form.staged;
          address begin = 0;
          std::size_t size = 0;
          const auto close = [&] {
            transfers.add(
                {pointer_to(upload ? begin : staged), pointer_to(upload ? staged : begin), size});
            staged += std::exchange(size, 0);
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
    transfers.flush();
  }
};

template <bool Batch>
void copy_staged_rows(stream_queue& out, const step& work) {
  driver_row_waves<Batch>(out, work).run();
}

bool is_staged_in_stream(const step& work, const plan_rules& /*rules*/) {
  return work.crosses_bus() &&
         (work.dst == access_mode::in_stream || work.src == access_mode::in_stream);
}

}  // namespace

constinit const method staged_row_copies{.summary = "a driver copy for each",
                                         .reported = route::async,
                                         .takes = payload::rows,
                                         .applies = is_staged_in_stream,
                                         .cost = driver_cost<false>,
                                         .run = copy_staged_rows<false>};

constinit const method staged_row_batch{.summary = "the driver's batch call",
                                        .reported = route::batch,
                                        .takes = payload::rows,
                                        .applies = is_staged_in_stream,
                                        .cost = driver_cost<true>,
                                        .run = copy_staged_rows<true>,
                                        .fallback = &staged_row_copies};

}  // namespace cbx::impl::methods
