// A kernel finds the rows of views or indexed tensors from their description, and moves them: where
// they lie, or between staging and the device.
#include <cstring>

#include "execute/event_relay.hpp"
#include "execute/methods.hpp"
#include "execute/methods/kernel_waves.hpp"
#include "execute/row_waves.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

template <class Arguments>
void launch_all(queue& out, const step& work, const shape_table& table, address at,
                Arguments&& arguments) {
  arguments.common.table = at;
  arguments.common.lists = table.lists_at(at, work.rows.indices());
  for (shape_launches launches(table, out.budget_for(work)); !launches.done();) {
    const unsigned warps = launches.next(arguments.common);
    out.launch(arguments, warps);
  }
}

template <bool Transposes>
void launch_shapes(queue& out, const step& work, const shape_table& table, address at) {
  if (at != 0) {
    launch_all(out, work, table, at, kernels::shape_arguments<Transposes>{});
  } else {
    kernels::few_shapes_arguments<Transposes> arguments{};
    std::memcpy(arguments.table, table.bytes.data(), table.records_size);
    launch_all(out, work, table, at, arguments);
  }
}

// The kernel reads the table at `at`, or in its arguments if that is 0.
void launch_rows(queue& out, const step& work, const shape_table& table, address at) {
  if (table.has_layers) {
    work.relay->expect(table);
    launch_all(out, work, table, at, kernels::counting_shape_arguments{{}, work.relay->counters()});
  } else {
    (table.transposed != 0 ? launch_shapes<true> : launch_shapes<false>)(out, work, table, at);
  }
}

void launch_rows_in_place(queue& out, const step& work) {
  shape_table& table = out.workspace().row_tables[0];
  for (table_cutter cutter(work, false, out.largest_table()); !cutter.done();) {
    cutter.cut(0, out.largest_table(), table);
    if (!table.has_layers && table.bytes.size() == table.records_size &&
        table.records_size <= kernels::inline_shape_table && out.target().caps().inline_arguments) {
      launch_rows(out, work, table, 0);
    } else {
      const std::size_t size = table.bytes.size();
      out.with_table(table.bytes.data(), size, [&](address at) {
        launch_rows(out, work, table, table.has_layers ? work.relay->fetch_table(at, size) : at);
      });
    }
  }
}

class row_kernel_waves final : public row_waves {
 public:
  using row_waves::row_waves;

  void write_table(std::size_t lane, const staging_lease& lease) override {
    const shape_table& table = table_in(lane);
    out_.write_table(lease, pointer_to(rooms_[lane].host + table.payload_size), table.bytes.size(),
                     table_copy{out_.workers(), table.bytes.data(), table.bytes.size()});
  }

  void submit(std::size_t lane) override {
    launch_rows(out_, step_, table_in(lane), rooms_[lane].mover + table_in(lane).payload_size);
  }
};

double row_kernel_cost(const step& work, const plan_rules& rules) {
  return kernel_price(work, rules).of(1, work.bytes) + tuning::row_description_us;
}

}  // namespace

void with_row_waves(stream_queue& out, const step& work, wave_user use) {
  row_kernel_waves waves(out, work);
  use(waves);
}

// With indices on the device there is no other way, even from host to host.
constinit const method row_kernel{.summary = "it finds the rows from their description",
                                  .reported = route::kernel,
                                  .takes = payload::rows,
                                  .applies =
                                      [](const step& work, const plan_rules& rules) {
                                        return is_in_place(work, rules) ||
                                               work.rows.indices().on_device;
                                      },
                                  .cost = row_kernel_cost,
                                  .launch = launch_rows_in_place};

constinit const method staged_row_kernel{
    .summary = "through staging; it finds the rows from their description",
    .reported = route::kernel,
    .takes = payload::rows,
    .applies = [](const step& work,
                  const plan_rules&) { return work.staged() && work.crosses_bus(); },
    .cost = row_kernel_cost,
    .run = run_waves<with_row_waves>};

}  // namespace cbx::impl::methods
