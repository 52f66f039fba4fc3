// A cbx_report as a cbx.Report, whose class _options.py hands over.
#include "support.hpp"

namespace cbx::python {
namespace {

nb::handle report_class;
nb::handle route_sets;  // a tuple, by cbx_report::routes

}  // namespace

nb::object report_of(const cbx_report& report) {
  const auto sets = nb::borrow<nb::tuple>(route_sets);
  const nb::tuple arguments = nb::make_tuple(nb::make_tuple(
      sets[report.routes % sets.size()], report.transfers, report.batch_calls,
      report.kernel_launches, report.runs, report.coalesced_chunks, report.staged_bytes));
  const auto make = reinterpret_cast<newfunc>(PyType_GetSlot(&PyTuple_Type, Py_tp_new));
  return checked(
      make(reinterpret_cast<PyTypeObject*>(report_class.ptr()), arguments.ptr(), nullptr));
}

void bind_reports(nb::module_& module) {
  module.def("report_as", [](nb::type_object kind, nb::tuple sets) {
    report_class = kind.release();
    route_sets = sets.release();
  });
}

}  // namespace cbx::python
