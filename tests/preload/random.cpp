#include "preload/random.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <random>

#include "preload/copy_call.hpp"

namespace program {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t buffer_size = 6 * mib;

class random_program {
 public:
  explicit random_program(std::uint64_t seed) : random_(seed) {
    using enum memory;
    for (const memory kind : {pageable, pageable, pinned, ends_pinned, device, device, pool, mapped,
                              managed, synchronous, other_device}) {
      buffers_.emplace_back(kind, buffer_size, random_());
    }
    // A batch in an idle context lets cbx load its kernels.
    copy_call first{.kind = family::batch, .entries = {}, .stream = unrelated_};
    for (std::size_t at = 0; at < 16 * 64; at += 64) {
      first.entries.push_back({{buffers_[4].at + at}, {buffers_[2].at + at}, 64});
    }
    MUST(cuCtxSynchronize, 2000, );
    expect(driver_version() < 12080 || first.make() == CUDA_SUCCESS, "the first batch succeeds");
    MUST(cuCtxSynchronize, 2000, );
  }

  void step(int number, bool patient) {
    plain_ = chance(60);
    const copy_call call = choose_call();
    const entry& last = call.entries.back();
    std::printf(
        "%d: family %d%s%s, way %d, stream %d, memory %d to %d, %zu of %zux%zux%zu, order %d, "
        "flags %u, flaw %d",
        number, static_cast<int>(call.kind), call.synchronous ? " synchronous" : "",
        call.per_thread ? " per thread" : "", static_cast<int>(call.way), stream_index_,
        static_cast<int>(src_->kind), static_cast<int>(dst_->kind), call.entries.size(), last.width,
        last.height, last.depth, call.order, call.flags, flaw_);
    const std::size_t setting = plain_ ? 7 + below(45) : below(100);
    if (setting < 5) {
      under_capture(call);
    } else if (setting < 7) {
      MUST(cuCtxSetCurrent, 4000, nullptr);
      std::printf("; no context: result %d", call.make());
      MUST(cuCtxSetCurrent, 4000, context_);
    } else if (setting < 45) {
      behind_gate(call, patient);
    } else {
      const CUresult result = call.make();
      std::printf("; result %d", result);
      look_at_once(call, result, false);
    }
    MUST(cuCtxSynchronize, 2000, );
    std::printf("; bytes %016lx\n", dst_->hash());
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  bool chance(std::size_t percent) { return below(100) < percent; }
  template <class T>
  T one_of(std::initializer_list<T> all) {
    return all.begin()[below(all.size())];
  }

  // Mostly between the memory that cbx takes, and now and then between any two.
  void choose_buffers(bool batch) {
    if (plain_) {
      dst_ = &buffers_[4 + below(4)];
      src_ = &buffers_[batch && chance(50) ? 2 : below(2)];
      if (chance(35)) {
        std::swap(dst_, src_);
      }
      return;
    }
    const auto on_device = [&] { return 4 + (chance(80) ? below(4) : below(7)); };
    const std::size_t first = on_device();
    std::size_t second = chance(batch ? 45 : 8) ? 2 : chance(8) ? 3 : below(2);
    second = chance(batch ? 12 : 4) ? on_device() : second;
    dst_ = &buffers_[chance(5) ? below(4) : first];
    src_ = &buffers_[second];
    src_ = src_ == dst_ ? &buffers_[(second + 1) % buffers_.size()] : src_;
    if (chance(50)) {
      std::swap(dst_, src_);
    }
  }

  // Puts a box somewhere within `room` bytes from `start`, with or without gaps.
  operand place(const copy_call& call, const buffer& in, const entry& box, std::size_t start,
                std::size_t room) {
    const bool typed = call.kind == family::typed || (!call.is_batch() && chance(70));
    operand made{.said = !typed         ? CU_MEMORYTYPE_UNIFIED
                         : in.on_host() ? CU_MEMORYTYPE_HOST
                                        : CU_MEMORYTYPE_DEVICE,
                 .pitch = box.width,
                 .rows = box.height};
    operand spread = made;
    if (call.kind >= family::plane && call.kind != family::batch && chance(60)) {
      const bool offsets = !call.is_batch() && chance(50);
      spread.x = offsets ? below(100) : 0;
      spread.y = offsets ? below(3) : 0;
      spread.z = offsets && call.kind == family::volume ? below(2) : 0;
      spread.pitch += spread.x + one_of<std::size_t>({0, 1, 96, 512, 5000});
      spread.rows += spread.y + below(2);
    }
    made = box.last_byte(spread) < room ? spread : made;
    const std::size_t slack = room - 1 - box.last_byte(made);
    made.at =
        in.at + start + (chance(15) ? slack : below(slack + 1) & ~one_of<std::size_t>({0, 255}));
    return made;
  }

  entry choose_entry(const copy_call& call, std::size_t bytes, std::size_t start,
                     std::size_t room) {
    entry made{.dst = {}, .src = {}, .width = bytes};
    if (call.kind >= family::plane && call.kind != family::batch) {
      made.width = std::min(bytes, one_of<std::size_t>({100, 2048, 4000, 4096, 40000, 70001}));
      made.depth =
          call.kind >= family::volume ? 1 + below(std::min<std::size_t>(4, bytes / made.width)) : 1;
      made.height = bytes / made.width / made.depth;
    }
    made.dst = place(call, *dst_, made, start, room);
    made.src = place(call, *src_, made, start, room);
    return made;
  }

  // One thing that the driver may refuse.
  void add_flaw(copy_call& call) {
    entry& one = call.entries[below(call.entries.size())];
    operand& side = dst_->on_host() ? one.src : one.dst;
    const buffer& in = dst_->on_host() ? *src_ : *dst_;
    flaw_ = in.on_host() ? 0 : 1 + static_cast<int>(below(7));
    if (flaw_ == 1) {
      side.at += in.at + in.size - one.last_byte(side);
    } else if (flaw_ == 2) {
      side.at = 0;
    } else if (flaw_ == 3) {
      side.pitch = one.width - 1;
    } else if (flaw_ == 4) {
      side.rows = one.height - 1;
    } else if (flaw_ == 5) {
      one.width = 0;
    } else if (flaw_ == 6) {
      call.order = one_of({0, 4});
    } else if (flaw_ == 7) {
      call.first_index = 1;
    }
  }

  copy_call choose_call() {
    copy_call call;
    const bool batch = driver_version() >= 12080 && chance(45);
    call.kind = batch ? one_of({family::batch, family::batch, family::batch_3d})
                      : static_cast<family>(below(5));
    choose_buffers(batch);
    if (call.kind == family::typed && dst_->on_host() && src_->on_host()) {
      call.kind = family::unified;
    }
    call.synchronous = !batch && chance(40);
    call.per_thread = chance(50);
    call.way = static_cast<found_by>(below(3));
    stream_index_ = call.synchronous  ? 0
                    : plain_ && batch ? one_of({0, 2, 3, 4})
                                      : static_cast<int>(below(5));
    call.stream = streams_[stream_index_];
    if (batch) {
      call.version = chance(30) ? 12080 : 0;
      call.order = one_of({in_stream_order, during_call, any_order});
      call.flags = chance(15) ? 1 : 0;
      const bool for_kernel =
          plain_ && (src_->kind == memory::pinned || dst_->kind == memory::pinned);
      const auto count = for_kernel ? 16 + below(50) : one_of<std::size_t>({2, 15, 16, 24, 60});
      const std::size_t room = buffer_size / count;
      const std::size_t most =
          for_kernel ? one_of<std::size_t>({64, 4096, 40000})
                     : std::min(room, one_of<std::size_t>({64, 4096, 40000, 200000, 2 * mib}));
      for (std::size_t i = 0; i < count; ++i) {
        call.entries.push_back(choose_entry(call, most - below(most / 2), i * room, room));
      }
    } else {
      const auto bytes = one_of<std::size_t>({100, mib - 1, mib, 2 * mib, 2 * mib + 1, 3 * mib,
                                              3 * mib + below(mib), 5 * mib + below(mib)});
      call.entries = {choose_entry(call, bytes, 0, buffer_size)};
    }
    flaw_ = 0;
    if (!plain_ && chance(30)) {
      add_flaw(call);
    }
    return call;
  }

  // The driver's batch call may read pageable memory at any time, unless that is to be in stream
  // order. It does so even when told to read it during the call.
  void change_source(const copy_call& call) {
    const bool at_any_time =
        call.is_batch() && call.order != in_stream_order && src_->kind != memory::pinned;
    if (src_->on_host() && flaw_ == 0 && !at_any_time) {
      ++*bytes_at(call.entries.back().last_byte(call.entries.back().src));
    }
  }

  // Does what a program may do as soon as the call returns. While the stream is `held` anything may
  // be looked at, and shows what has not been read or written yet.
  void look_at_once(const copy_call& call, CUresult result, bool held) {
    const bool lone = !call.is_batch();
    if (dst_->on_host() &&
        (held || (lone && (call.synchronous || dst_->kind == memory::pageable)))) {
      std::printf("; on return %016lx", dst_->hash());
    }
    const bool is_read = lone && (call.synchronous || src_->kind == memory::pageable);
    if (result == CUDA_SUCCESS && (held || is_read)) {
      change_source(call);
    }
  }

  CUstream stream_of(const copy_call& call) const {
    return call.stream != nullptr ? call.stream
           : call.per_thread      ? CU_STREAM_PER_THREAD
                                  : CU_STREAM_LEGACY;
  }

  // Holds the call's stream, a default or blocking stream, or one that it has nothing to do with.
  // Earlier work changes the source before the gate opens.
  void behind_gate(const copy_call& call, bool patient) {
    CUstream own = stream_of(call);
    const std::size_t which = one_of<std::size_t>({0, 0, 1, 1, 2, 3, 3, 4});
    CUstream held =
        std::array{own, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, streams_[3], unrelated_}[which];
    const auto blocks = [&](CUstream stream) {
      return stream != streams_[4] && stream != unrelated_;
    };
    const bool ordered = held == own || (blocks(own) && blocks(held) &&
                                         (own == CU_STREAM_LEGACY || held == CU_STREAM_LEGACY));
    // The real driver's batch overtakes this gate, so looking at its memory would be a race.
    const bool behind = ordered && !(call.kind == family::batch && own == CU_STREAM_PER_THREAD &&
                                     held == CU_STREAM_LEGACY);
    gate closed(held, patient || !ordered ? 400ms : 10ms, [&] {
      if (behind) {
        change_source(call);
      }
    });
    if (behind && !src_->on_host() && src_->kind != memory::managed &&
        src_->kind != memory::other_device) {
      MUST(cuMemsetD8Async, 3020, src_->at + below(buffer_size / 2), 7, 64 * kib, held);
    }
    const CUresult result = call.make();
    const bool returned = closed.stop_clock();
    std::printf("; gate %zu: result %d, %s", which, result, returned ? "returned" : "waited");
    look_at_once(call, result, returned && behind);
    if (!ordered) {
      MUST(cuStreamSynchronize, 2000, own);
    }
  }

  void under_capture(const copy_call& call) {
    CUstream own = stream_of(call);
    CUstream captured = own == CU_STREAM_LEGACY || chance(30) ? streams_[3 + below(2)] : own;
    MUST(cuStreamBeginCapture, 10010, captured,
         one_of({CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED}));
    const CUresult result = call.make();
    CUgraph graph = nullptr;
    const CUresult ended = TRY(cuStreamEndCapture, 10000, captured, &graph);
    std::size_t nodes = 0;
    if (ended == CUDA_SUCCESS) {
      MUST(cuGraphGetNodes, 10000, graph, nullptr, &nodes);
      MUST(cuGraphDestroy, 10000, graph);
    }
    std::printf("; capture: result %d, end %d, %zu nodes", result, ended, nodes);
  }

  std::mt19937_64 random_;
  CUcontext context_ = enter_context();
  CUstream streams_[5] = {nullptr, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, new_stream(true),
                          new_stream()};
  CUstream unrelated_ = new_stream();
  std::vector<buffer> buffers_;
  // Of the step in hand.
  const buffer* dst_ = nullptr;
  const buffer* src_ = nullptr;
  bool plain_ = false;  // a valid call on memory that cbx takes, so that its timing is what counts
  int stream_index_ = 0;
  int flaw_ = 0;
};

}  // namespace

void run_random(std::uint64_t seed, int steps, const std::set<int>& patient) {
  random_program calls(seed);
  for (int step = 0; step < steps; ++step) {
    calls.step(step, patient.contains(step));
  }
}

}  // namespace program
