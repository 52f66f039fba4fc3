#include "mapping/rig.hpp"

#include <cstring>
#include <map>
#include <stdexcept>

extern "C" const unsigned char cbx_mapping_test_fatbin[];

namespace cbx::test {
namespace {

outcome attempt(const how& way, const std::function<cbx_status(const cbx_options*)>& call) {
  outcome result{};
  result.struct_size = sizeof(cbx_report);
  const cbx_options options = way.options(&result);
  result.status = call(&options);
  result.error = result.status == CBX_OK ? "" : cbx_last_error();
  return result;
}

void transfer_now(void* dst, const void* src, std::size_t size, const stream& in) {
  in.sync();
  if (on_host()) {
    std::memcpy(dst, src, size);
  } else {
    CUDA(cuMemcpyAsync, 4000, device_pointer(dst), device_pointer(src), size, in);
    in.sync();
  }
}

const std::map<std::string, CUfunction>& kernels() {
  static const auto loaded = [] {
    ensure_context();
    CUmodule module = nullptr;
    CUDA(cuModuleLoadData, 2000, &module, cbx_mapping_test_fatbin);
    std::map<std::string, CUfunction> all;
    for (const char* name : {"use_table", "increment"}) {
      CUDA(cuModuleGetFunction, 2000, &all[name], module, name);
    }
    return all;
  }();
  return loaded;
}

}  // namespace

mapped::mapped(std::vector<cbx_variable> variables, cbx_stream in, const how& way, bool with_table)
    : addresses(variables.size()), stream_(in) {
  made = attempt(way, [&](const cbx_options* options) {
    return cbx_map(variables.data(), variables.size(), options, in, addresses.data(),
                   with_table ? &table : nullptr, &handle);
  });
  std::fill(variables.begin(), variables.end(), cbx_variable{});
  cleanup_.add([this] { check_cbx(cbx_mapping_discard(handle, stream_)); });
}

outcome mapped::update(std::uint32_t direction, const std::vector<std::size_t>& indices,
                       const how& way) const {
  return attempt(way, [&](const cbx_options* options) {
    return cbx_mapping_update(handle, direction, indices.data(), indices.size(), options, stream_);
  });
}

outcome mapped::update_all(std::uint32_t direction, const how& way) const {
  return attempt(way, [&](const cbx_options* options) {
    return cbx_mapping_update(handle, direction, nullptr, addresses.size(), options, stream_);
  });
}

outcome mapped::unmap(const how& way) {
  outcome result =
      attempt(way, [&](const cbx_options* options) { return cbx_unmap(handle, options, stream_); });
  handle = result.status == CBX_OK ? nullptr : handle;
  return result;
}

outcome succeeded(const outcome& call) {
  if (call.status != CBX_OK) {
    throw std::runtime_error(call.error);
  }
  return call;
}

bytes read_device(const void* at, std::size_t size, const stream& in) {
  bytes data(size);
  transfer_now(data.data(), at, size, in);
  return data;
}

void write_device(void* at, std::span<const std::uint8_t> data, const stream& in) {
  transfer_now(at, data.data(), data.size(), in);
}

std::uint64_t read_word(const void* at, const stream& in) {
  std::uint64_t word = 0;
  transfer_now(&word, at, sizeof word, in);
  return word;
}

bytes pattern(std::size_t size, std::uint64_t seed) {
  bytes data(size);
  fill_pattern(data, seed);
  return data;
}

void launch(const char* kernel, void* argument, cbx_stream in) {
  void* arguments[] = {&argument};
  CUDA(cuLaunchKernel, 4000, kernels().at(kernel), 1, 1, 1, 1, 1, 1, 0, static_cast<CUstream>(in),
       arguments, nullptr);
}

void load_kernels() { kernels(); }

std::uint64_t device_allocations(const stream& in) {
  in.sync();
  return settled_census().allocations;
}

}  // namespace cbx::test
