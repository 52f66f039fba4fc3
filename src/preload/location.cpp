#include "preload/location.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <locale>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>

#include "core/immortal.hpp"
#include "core/text.hpp"
#include "core/types.hpp"
#include "preload/dlsym.hpp"

namespace cbx::impl::preload {
namespace {

constexpr std::size_t frames_shown = 3;
// In a stripped program the static runtime's frames cannot be told from the program's.
constexpr std::size_t nameless_frames_shown = 6;

// Uses what the module faulthandler does, which needs no lock of the interpreter's.
std::vector<std::string> python_frames() {
  const auto thread_state =
      reinterpret_cast<void* (*)()>(next_dlsym()(RTLD_DEFAULT, "PyGILState_GetThisThreadState"));
  const auto dump =
      reinterpret_cast<void (*)(int, void*)>(next_dlsym()(RTLD_DEFAULT, "_Py_DumpTraceback"));
  void* const thread = thread_state != nullptr && dump != nullptr ? thread_state() : nullptr;
  const int file = thread != nullptr ? memfd_create("traceback", MFD_CLOEXEC) : -1;
  if (file < 0) {
    return {};
  }
  std::string text(16 * kib, '\0');
  dump(file, thread);
  text.resize(
      static_cast<std::size_t>(std::max<ssize_t>(pread(file, text.data(), text.size(), 0), 0)));
  close(file);

  std::vector<std::string> frames;
  for (std::size_t at = 0;
       frames.size() < frames_shown && (at = text.find("File \"", at)) != std::string::npos; ++at) {
    std::string line = text.substr(at, text.find('\n', at) - at);
    // After the line that copies, the user's own are of more use than those of installed packages.
    if (frames.empty() || line.find("-packages/") == std::string::npos) {
      frames.push_back(std::move(line));
    }
  }
  return frames;
}

// dladdr knows only exported functions, so this reads the file's own tables of symbols.
std::string symbol_at(std::span<const char> file, address offset) {
  const auto table_of = [&]<class Entry>(const Entry* /*type*/, std::size_t at, std::size_t size) {
    const bool inside = at <= file.size() && size <= file.size() - at;
    return std::span(reinterpret_cast<const Entry*>(file.data() + (inside ? at : 0)),
                     inside ? size / sizeof(Entry) : 0);
  };
  const auto* const header = reinterpret_cast<const Elf64_Ehdr*>(file.data());
  const auto sections = table_of(static_cast<Elf64_Shdr*>(nullptr), header->e_shoff,
                                 header->e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if ((section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) ||
        section.sh_link >= sections.size()) {
      continue;
    }
    const Elf64_Shdr& strings = sections[section.sh_link];
    const auto names = table_of("", strings.sh_offset, strings.sh_size);
    for (const Elf64_Sym& symbol :
         table_of(static_cast<Elf64_Sym*>(nullptr), section.sh_offset, section.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && offset - symbol.st_value < symbol.st_size &&
          symbol.st_name < names.size()) {
        return {names.begin() + symbol.st_name,
                std::find(names.begin() + symbol.st_name, names.end(), '\0')};
      }
    }
  }
  return "";
}

std::string function_at(const std::string& path, address offset) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return "";
  }
  const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
  void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (bytes == MAP_FAILED) {
    return "";
  }
  const std::string name = symbol_at({static_cast<const char*>(bytes), size}, offset);
  munmap(bytes, size);
  const std::unique_ptr<char, void (*)(void*)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                             : nullptr,
      std::free);
  return plain ? plain.get() : name;
}

// "function at file+0xoffset", with the offset that addr2line wants.
std::string describe_frame(void* returns_to) {
  Dl_info unused{};
  link_map* object = nullptr;
  if (dladdr1(returns_to, &unused, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) {
    return formatted("{}", returns_to);
  }
  std::string path = object->l_name;
  if (std::array<char, PATH_MAX> own{};
      path.empty() && readlink("/proc/self/exe", own.data(), own.size() - 1) > 0) {
    path = own.data();
  }
  const address offset = address_of(returns_to) - 1 - object->l_addr;
  const std::string function = function_at(path, offset);
  return formatted("{}{}{}+{:#x}", function, function.empty() ? "" : " at ", path, offset);
}

// A thread never waits for the cache, whose holder may be waiting for the loader's lock.
std::string remembered_frame(void* returns_to) {
  static constinit std::mutex guard;
  const std::unique_lock lock(guard, std::try_to_lock);
  if (!lock) {
    return describe_frame(returns_to);
  }
  std::string& frame = immortal<std::map<void*, std::string>>()[returns_to];
  return frame.empty() ? frame = describe_frame(returns_to) : frame;
}

std::vector<std::string> native_frames() {
  std::array<void*, 24> stack{};
  const auto depth = static_cast<std::size_t>(backtrace(stack.data(), stack.size()));
  std::vector<std::string> frames;
  for (void* const returns_to : std::span(stack.data(), depth)) {
    const std::string frame = remembered_frame(returns_to);
    frames.push_back(frame);
    if (frame.starts_with("cudaMemcpy") || frame.find("/libcbx_preload.so+") != std::string::npos ||
        frame.find("/libcudart.so") != std::string::npos) {
      frames.clear();
    }
  }
  const bool named = !frames.empty() && !frames.front().starts_with('/');
  frames.resize(std::min(frames.size(), named ? frames_shown : nameless_frames_shown));
  return frames;
}

}  // namespace

std::string printable(std::string_view text) {
  // The classic locale has this facet for UTF-8, whatever locale the program has chosen.
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  std::string kept;
  while (!text.empty()) {
    const auto* const first = reinterpret_cast<const char8_t*>(text.data());
    const char8_t* next = first;
    char32_t letter = 0;
    char32_t* written = nullptr;
    std::mbstate_t state{};
    utf8.in(state, first, first + text.size(), next, &letter, &letter + 1, written);
    const bool is_control = letter < 0x20 || (letter >= 0x7f && letter < 0xa0);
    const bool is_surrogate = letter >= 0xd800 && letter < 0xe000;
    const auto size = std::max<std::size_t>(static_cast<std::size_t>(next - first), 1);
    kept += is_control || is_surrogate ? "?" : text.substr(0, size);
    text.remove_prefix(size);
  }
  return kept;
}

std::vector<std::string> frames_of_caller() {
  std::vector<std::string> frames = python_frames();
  if (frames.empty()) {
    frames = native_frames();
  }
  for (std::string& frame : frames) {
    frame = printable(frame);
  }
  return frames;
}

}  // namespace cbx::impl::preload
