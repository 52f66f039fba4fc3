# shellcheck shell=bash
# The set-up that bench/run, tests/run and .ci/run share; source it. It installs only what is
# missing, and touches the network only then. What apt does not have goes into build/tools.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/build/tools

say() { printf '%s\n' "$*" >&2; }
die() {
  say "error: $*"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Is a program, a <header> (or one of <several,headers>) or, with no probe, the package there?
present() {
  local probe=$1 package=$2 header headers
  case $probe in
    "") [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ;;
    \<*)
      IFS=, read -ra headers <<<"${probe//[<>]/}"
      for header in "${headers[@]}"; do
        printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$header" |
          "${CXX:-c++}" -x c++ -E - &>/dev/null && return
      done
      return 1
      ;;
    *) have "$probe" ;;
  esac
}

# need [<probe>:]<package>...  installs each Debian package whose probe finds nothing.
need() {
  local item missing=() as_root=()
  for item in "$@"; do
    [[ $item == *:* ]] || item=:$item
    present "${item%%:*}" "${item#*:}" || missing+=("${item#*:}")
  done
  ((${#missing[@]})) || return 0
  have apt-get || die "please install these (the names are Debian's): ${missing[*]}"
  if ((EUID != 0)); then
    have sudo || die "please run as root: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  # One unreachable source among the machine's own need not stop the install.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Is <folder> complete, and made from these same packages?
made_from() { [[ -f $1/.packages && $(<"$1/.packages") == "${*:2}" ]]; }

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

# from_conda_forge <folder> <package>...
from_conda_forge() {
  made_from "$@" && return
  local client
  client=$(conda_client) || die "please install micromamba or conda, to fetch ${*:2}"
  say "Installing ${*:2} from conda-forge into $1"
  rm -rf "$1"
  "$client" create -y -q -p "$1" --override-channels -c conda-forge "${@:2}" >&2
  echo "${*:2}" >"$1/.packages"
}

# from_pypi <folder> <package>...  makes a virtual environment.
from_pypi() {
  made_from "$@" && return
  python3 -c 'import ensurepip' 2>/dev/null || need python3-venv
  need ca-certificates
  say "Installing ${*:2} from PyPI into $1"
  python3 -m venv --clear "$1"
  "$1/bin/pip" install -q --no-compile --disable-pip-version-check "${@:2}" >&2
  echo "${*:2}" >"$1/.packages"
}

# Kernels from a 12.x toolkit load on every driver from 12.0 on.
cuda_12=(cuda-version=12.9 cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-cccl cuda-nvtx-dev)

# Sets `toolkit`.
install_cuda_12() {
  toolkit=$tools/cuda12
  from_conda_forge "$toolkit" "${cuda_12[@]}"
}

# Sets `toolkit`. NVIDIA's wheels have a whole compiler only from 13.0 on.
install_cuda_13() {
  from_pypi "$tools/cuda13" 'cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,nvtx]==13.0.*'
  toolkit=$(echo "$tools"/cuda13/lib/python*/site-packages/nvidia/cu13)
  ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so" # CMake looks for this name.
}

# Sets `toolkit` to the folder of a CUDA toolkit of 12.0 or later, installing one if there is none.
find_toolkit() {
  local nvcc
  for nvcc in "${CUDAToolkit_ROOT:-}/bin/nvcc" "$(command -v nvcc)" "${CUDA_HOME:-}/bin/nvcc" \
    /usr/local/cuda/bin/nvcc; do
    if [[ -x $nvcc && $("$nvcc" --version) =~ release\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 12)); then
      toolkit=${nvcc%/bin/nvcc}
      return
    fi
  done
  if [[ -f $tools/cuda12/.packages ]] || conda_client >/dev/null; then
    install_cuda_12
  elif [[ $(nvidia-smi 2>/dev/null) =~ CUDA\ Version:\ 12 ]]; then
    die "this driver needs a CUDA 12 toolkit: install one, or micromamba and run this again"
  else
    install_cuda_13
  fi
}

need_build_tools() {
  need "${CXX:-c++}:g++" cmake:cmake ninja:ninja-build
  need '<fmt/core.h>:libfmt-dev' '<spdlog/spdlog.h>:libspdlog-dev' '<CLI/App.hpp>:libcli11-dev'
  find_toolkit
}

need_test_tools() {
  need_build_tools
  need '<catch2/catch.hpp,catch2/catch_all.hpp>:catch2' git:git pkg-config:pkg-config \
    python3:python3
}

# configure <preset> [<cmake option>...]  prints CMake's words only if it fails.
configure() {
  local log
  log=$(cd "$root" && cmake --preset "$1" "-DCUDAToolkit_ROOT=$toolkit" "${@:2}" 2>&1) ||
    die "CMake failed:"$'\n'"$log"
}

# build <folder in build/> [<target>...]  runs one job a CPU, where Ninja alone would run two more.
build() {
  cmake --build "$root/build/$1" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    ${2:+--target} "${@:2}" >&2
}
