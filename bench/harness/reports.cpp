#include "harness/reports.hpp"

namespace bench {
namespace {

std::string list_routes(const cbx_report& report, bool with_steps) {
  std::string words;
  const auto add = [&](int route, const char* name, size_t steps) {
    if ((report.routes & (1U << route)) != 0) {
      words += words.empty() ? "" : with_steps ? ", " : "+";
      words += with_steps ? text("%s %zu", name, steps) : name;
    }
  };
  add(CBX_ROUTE_ASYNC, "async", report.transfers);
  add(CBX_ROUTE_BATCH, "batch", report.batch_calls);
  add(CBX_ROUTE_COALESCE, "coalesce", report.runs);
  add(CBX_ROUTE_KERNEL, "kernel", report.kernel_launches);
  return words;
}

}  // namespace

std::string routes_text(const cbx_report& report) {
  const std::string words = list_routes(report, true);
  return report.staged_bytes == 0 ? words : words + ", staged " + size_text(report.staged_bytes);
}

std::vector<std::pair<const char*, uint64_t>> report_fields(const cbx_report& report) {
  return {{"transfers", report.transfers},
          {"batch_calls", report.batch_calls},
          {"kernel_launches", report.kernel_launches},
          {"runs", report.runs},
          {"coalesced_chunks", report.coalesced_chunks},
          {"staged_bytes", report.staged_bytes}};
}

std::string report_difference(const result& done, const timing& time) {
  const timing* other = done.find(other_name(time.name), time.beside);
  if (other == nullptr || !other->report || !time.report) {
    return "";
  }
  std::string words;
  if (other->report->routes != time.report->routes) {
    words =
        "routes " + list_routes(*other->report, false) + " -> " + list_routes(*time.report, false);
  }
  const auto theirs = report_fields(*other->report);
  const auto ours = report_fields(*time.report);
  for (size_t index = 0; index < ours.size(); ++index) {
    if (ours[index].second != theirs[index].second) {
      words += text("%s%s %zu -> %zu", words.empty() ? "" : ", ", ours[index].first,
                    theirs[index].second, ours[index].second);
    }
  }
  return words;
}

}  // namespace bench
