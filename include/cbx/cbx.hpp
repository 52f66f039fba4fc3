// cbx for C++17: typed memory, owners that release themselves, and exceptions. It is all header, on
// top of the C ABI, and needs no CUDA header. The contracts are those of cbx.h.
//
//   cbx::stream stream;
//   std::vector<float> host(1024);
//   cbx::buffer<float, cbx::space::device> device(host.size());
//   cbx::copy(device, cbx::pageable_view(host), stream);
#pragma once

#include <cbx/cpp/buffer.hpp>
#include <cbx/cpp/copy.hpp>
#include <cbx/cpp/error.hpp>
#include <cbx/cpp/indexed.hpp>
#include <cbx/cpp/mapping.hpp>
#include <cbx/cpp/options.hpp>
#include <cbx/cpp/plan.hpp>
#include <cbx/cpp/ring.hpp>
#include <cbx/cpp/space.hpp>
#include <cbx/cpp/stream.hpp>
#include <cbx/cpp/strided.hpp>
#include <cbx/cpp/view.hpp>
