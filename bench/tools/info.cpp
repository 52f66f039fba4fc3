// cbx-info: what cbx finds on this machine, and how it is set.
#include <cbx/cbx.h>

#include <cstdio>
#include <cstring>

namespace {

void print_route(const cbx_capabilities& device, const char* name, int route, const char* why_not) {
  if ((device.routes & (1U << route)) != 0) {
    std::printf("  route %-9s works\n", name);
  } else {
    std::printf("  route %-9s off: %s\n", name, why_not);
  }
}

void print_back_end(const cbx_capabilities& device) {
  if (device.backend == CBX_BACKEND_HOST) {
    std::puts("back end: host (no GPU in use: \"device\" memory is ordinary memory)");
  } else {
    std::printf("back end: cuda\ndriver:   CUDA %u.%u\n", device.driver_version / 1000,
                device.driver_version % 1000 / 10);
  }
}

// The library describes its workers only in its log, when it is asked for a device's capabilities.
void print_workers(int32_t index) {
  const auto print = [](uint32_t level, const char* line, void* /*user_data*/) {
    if (level == CBX_LOG_INFO && std::strncmp(line, "workers", std::strlen("workers")) == 0) {
      std::printf("  %s\n", line);
    } else if (level <= CBX_LOG_WARNING) {
      std::printf("  warning: %s\n", line);
    }
  };
  cbx_capabilities device{};
  device.struct_size = sizeof device;
  if (cbx_log_set_callback(print, nullptr) != CBX_OK ||
      cbx_setting_set("CBX_LOG", "info") != CBX_OK ||
      cbx_device_capabilities(index, &device) != CBX_OK ||
      cbx_setting_set("CBX_LOG", nullptr) != CBX_OK ||
      cbx_log_set_callback(nullptr, nullptr) != CBX_OK) {
    std::printf("  workers: %s\n", cbx_last_error());
  }
}

void print_device(int32_t index, const cbx_capabilities& device) {
  std::printf("\ndevice %d: %s\n", index, device.name);
  if (device.backend == CBX_BACKEND_CUDA) {
    std::printf("  compute capability %u.%u, %u multiprocessors, %.1f GiB",
                device.compute_capability / 10, device.compute_capability % 10,
                device.multiprocessors, static_cast<double>(device.memory_bytes) / (1 << 30));
    if (device.numa_node >= 0) {
      std::printf(", NUMA node %d", device.numa_node);
    }
    std::puts("");
  }
  print_route(device, "async", CBX_ROUTE_ASYNC, "");
  print_route(device, "batch", CBX_ROUTE_BATCH, device.why_no_batch);
  print_route(device, "coalesce", CBX_ROUTE_COALESCE, "");
  print_route(device, "kernel", CBX_ROUTE_KERNEL, device.why_no_kernel);
  print_workers(index);
}

bool print_devices(int32_t& count) {
  if (cbx_device_count(&count) != CBX_OK) {
    std::printf("back end: none works: %s\n", cbx_last_error());
    count = 0;
    return false;
  }
  bool all_work = true;
  bool introduced = false;
  for (int32_t index = 0; index < count; ++index) {
    cbx_capabilities device{};
    device.struct_size = sizeof device;
    if (cbx_device_capabilities(index, &device) != CBX_OK) {
      std::printf("\ndevice %d: does not work: %s\n", index, cbx_last_error());
      all_work = false;
      continue;
    }
    if (!introduced) {
      print_back_end(device);
      introduced = true;
    }
    print_device(index, device);
  }
  return all_work;
}

bool read_setting(const char* name, cbx_setting& setting) {
  setting = {};
  setting.struct_size = sizeof setting;
  return cbx_setting_get(name, &setting) == CBX_OK;
}

void print_value(const char* name, const cbx_setting& setting) {
  if (setting.origin == CBX_ORIGIN_DEFAULT) {
    std::printf("  %s=%s (default)\n", name, setting.value);
  } else {
    std::printf("  %s=%s (environment; the default is %s)\n", name, setting.value,
                setting.default_value);
  }
}

void print_settings(int32_t devices) {
  std::puts("\nsettings:");
  for (size_t index = 0; const char* name = cbx_setting_name(index); ++index) {
    cbx_setting setting;
    if (!read_setting(name, setting)) {
      std::printf("  %s: %s\n", name, cbx_last_error());
      continue;
    }
    print_value(name, setting);
    for (int32_t device = 0; setting.per_device != 0 && device < devices; ++device) {
      char suffixed[128];
      std::snprintf(suffixed, sizeof suffixed, "%s_DEV_%d", name, device);
      cbx_setting own;
      if (read_setting(suffixed, own) && std::strcmp(own.value, setting.value) != 0) {
        print_value(suffixed, own);
      }
    }
    std::printf("      %s\n", setting.help);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::strcmp(argv[1], "--version") == 0) {
    std::puts(cbx_version_string());
    return 0;
  }
  if (argc > 1) {
    const bool asked = std::strcmp(argv[1], "--help") == 0 || std::strcmp(argv[1], "-h") == 0;
    std::fputs(
        "Usage: cbx-info [--version]\n"
        "Prints cbx's back end, devices, routes, workers and settings.\n"
        "Exits 1 if a device does not work.\n",
        asked ? stdout : stderr);
    return asked ? 0 : 2;
  }
  std::printf("cbx %s\n", cbx_version_string());
  int32_t devices = 0;
  const bool works = print_devices(devices);
  print_settings(devices);
  return works ? 0 : 1;
}
