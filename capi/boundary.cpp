#include "boundary.hpp"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>

namespace cbx::impl {
namespace {

// A plain array, because errors must be reported when memory has run out, and in static
// destructors.
thread_local std::array<char, 1024> last_error{};

// The largest struct_size that is believed. It is far above any struct of the ABI, and below what
// an uninitialised field usually holds.
constexpr std::size_t largest_struct = 4096;

cbx_status remember(cbx_status status, const char* function, const char* message,
                    const char* suffix) noexcept {
  static_cast<void>(std::snprintf(last_error.data(), last_error.size(), "%s: %s%s", function,
                                  message, status == CBX_ERROR_PARTIAL ? "" : suffix));
  return status;
}

nvtxDomainHandle_t profiler_domain() noexcept {
  static auto* const domain = nvtxDomainCreateA("cbx");
  return domain;
}

}  // namespace

cbx_status translate_exception(const char* function, const char* suffix) noexcept {
  try {
    throw;
  } catch (const error& failure) {
    return remember(failure.status(), function, failure.what(), suffix);
  } catch (const std::bad_alloc&) {
    return remember(CBX_ERROR_OUT_OF_MEMORY, function, "out of host memory", suffix);
  } catch (const std::exception& failure) {
    return remember(CBX_ERROR_INTERNAL, function, failure.what(), suffix);
  } catch (...) {
    return remember(CBX_ERROR_INTERNAL, function, "an exception of an unknown type", suffix);
  }
}

[[gnu::hot]] profiler_range::profiler_range(const char* name) noexcept {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = sizeof attributes;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(profiler_domain(), &attributes);
}

profiler_range::~profiler_range() { nvtxDomainRangePop(profiler_domain()); }

std::size_t checked_struct_size(const void* theirs, const char* name) {
  if (theirs == nullptr) {
    refuse("{} is null", name);
  }
  std::uint32_t size = 0;
  std::memcpy(&size, theirs, sizeof size);
  if (size < sizeof size || size > largest_struct) {
    refuse("{}: struct_size is {}; set it to the struct's sizeof", name, size);
  }
  return size;
}

void read_struct(void* ours, std::size_t our_size, const void* theirs, const char* name) {
  const std::size_t their_size = checked_struct_size(theirs, name);
  const auto* bytes = static_cast<const unsigned char*>(theirs);
  for (std::size_t at = our_size; at < their_size; ++at) {
    if (bytes[at] != 0) {
      refuse("{}: byte {} is set, but cbx {} knows only the first {}; a newer cbx is needed", name,
             at, cbx_version_string(), our_size);
    }
  }
  std::memcpy(ours, theirs, std::min(our_size, their_size));
}

void write_struct(void* theirs, const void* ours, std::size_t our_size, const char* name) {
  constexpr std::size_t skip = sizeof(std::uint32_t);
  const std::size_t shared = std::min(our_size, checked_struct_size(theirs, name));
  std::memcpy(static_cast<char*>(theirs) + skip, static_cast<const char*>(ours) + skip,
              shared - skip);
}

void write_text(char* buffer, std::size_t capacity, std::string_view text) noexcept {
  if (capacity != 0) {
    buffer[text.copy(buffer, capacity - 1)] = '\0';
  }
}

}  // namespace cbx::impl

const char* cbx_last_error(void) { return cbx::impl::last_error.data(); }

const char* cbx_status_name(cbx_status status) {
  static constexpr std::array names{
      "CBX_OK",
      "CBX_ERROR_INVALID_ARGUMENT",
      "CBX_ERROR_OUT_OF_MEMORY",
      "CBX_ERROR_UNSUPPORTED",
      "CBX_ERROR_NO_DEVICE",
      "CBX_ERROR_DRIVER",
      "CBX_ERROR_PARTIAL",
      "CBX_ERROR_NOT_READY",
      "CBX_ERROR_TIMEOUT",
      "CBX_ERROR_INTERNAL",
  };
  const auto index = static_cast<std::size_t>(status);
  return index < names.size() ? names[index] : "unknown cbx status";
}

uint32_t cbx_version(void) { return CBX_VERSION; }

const char* cbx_version_string(void) { return CBX_VERSION_TEXT; }
