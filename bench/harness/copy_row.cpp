#include "harness/copy_row.hpp"

#include "harness/peers.hpp"

namespace bench {
namespace {

// With no GPU the rows only show that cbx works, which need not take gigabytes.
constexpr size_t most_bytes_on_host = 16 * mib;
// Above this an empty launch says nothing about the copy.
constexpr size_t most_bytes_beside_launch = 64 * kib;

cbx_options options_for(const session& bench, const direction& way, const call& how) {
  cbx_options options = bench.forced;
  options.struct_size = sizeof options;
  options.flags |= how.flags;
  if (how.route != CBX_ROUTE_AUTO) {
    options.route = how.route;
  }
  if (how.promised) {
    options.dst_space = way.dst;
    options.src_space = way.src;
  }
  return options;
}

cbx_stream stream_for(const session& bench, const call& how) {
  return how.legacy ? nullptr : bench.stream();
}

// A call of its own, since a plain one has nowhere to put a report.
std::string routes_of(const session& bench, const workload& load, const call& how) {
  cbx_report report{};
  report.struct_size = sizeof report;
  cbx_options options = options_for(bench, load.form().way, how);
  options.report = &report;
  cbx_stream stream = stream_for(bench, how);
  require(cbx_copy_bytes_ex(load.chunks().data(), load.chunks().size(), &options, stream));
  bench.synchronize(stream);
  return routes_text(report);
}

void race_list(session& bench, const shape& form, const std::vector<call>& calls, result& out) {
  workload load(bench, form);
  out.count = form.count;
  out.bytes = load.bytes();
  std::vector<contender> contenders;
  std::vector<std::string> routes;
  for (const call& how : calls) {
    routes.push_back(routes_of(bench, load, how));
    contenders.push_back(cbx_entry(bench, load, how));
  }
  if (bench.with_peers) {
    for (contender& peer : list_peers(bench, load)) {
      contenders.push_back(std::move(peer));
    }
  }
  if (bench.gpu()) {
    contenders.push_back(limit_peer(bench, form.way, load.bytes()));
    if (load.bytes() <= most_bytes_beside_launch) {
      contenders.push_back(launch_peer(bench));
    }
  }
  out.timings = bench.race(contenders);
  for (size_t index = 0; index < calls.size(); ++index) {
    out.timings[index].routes = routes[index];
  }
}

}  // namespace

contender cbx_entry(session& bench, workload& load, const call& how) {
  const cbx_options options = options_for(bench, load.form().way, how);
  const bool plain = (options.order | options.dst_space | options.route | options.flags) == 0;
  cbx_stream stream = stream_for(bench, how);
  const std::vector<cbx_chunk>& chunks = load.chunks();
  if (plain && how.single_range) {
    return load.entry(how.name, true, stream, [&chunks, stream] {
      require(cbx_copy_bytes(chunks[0].dst, chunks[0].src, chunks[0].size, stream));
    });
  }
  return load.entry(how.name, true, stream, [&chunks, options, plain, stream] {
    require(cbx_copy_bytes_ex(chunks.data(), chunks.size(), plain ? nullptr : &options, stream));
  });
}

std::string routes_text(const cbx_report& report) {
  std::string words;
  const auto add = [&](int route, const char* name, size_t steps) {
    if ((report.routes & (1U << route)) != 0) {
      words += text("%s%s %zu", words.empty() ? "" : ", ", name, steps);
    }
  };
  add(CBX_ROUTE_ASYNC, "async", report.transfers);
  add(CBX_ROUTE_BATCH, "batch", report.batch_calls);
  add(CBX_ROUTE_COALESCE, "coalesce", report.runs);
  add(CBX_ROUTE_KERNEL, "kernel", report.kernel_launches);
  return report.staged_bytes == 0 ? words : words + ", staged " + size_text(report.staged_bytes);
}

row copy_row(const shape& form, std::vector<call> calls, std::function<void(result&)> judge) {
  return {form.name(),
          [form, calls = std::move(calls), judge = std::move(judge)](session& bench, result& out) {
            if (!bench.gpu() && !bench.full && form.count * form.size > most_bytes_on_host) {
              out.skipped = "large, and there is no GPU (--full runs it)";
              return;
            }
            race_list(bench, form, calls, out);
            if (judge) {
              judge(out);
              for (const call& how : calls) {
                out.expect_within(how.name, "plain", 1.05);
              }
            }
          }};
}

void expect_never_slower(result& out) {
  for (const timing& time : out.timings) {
    if (time.ours) {
      out.expect_within(time.name, "driver", 1.1, 1);
      out.expect_within(time.name, "CUB", 1.5);
    }
  }
}

void warm_up_peers(session& bench) {
  for (const direction& way : all_directions) {
    workload load(bench, {way, 4, 256 * kib});
    for (const contender& peer : list_peers(bench, load)) {
      peer.prepare();
      peer.run();
      bench.synchronize(peer.stream);
    }
  }
}

}  // namespace bench
