#!/usr/bin/env bash
# install.sh <build folder> <julia>: from an install that has moved, the package finds the library
# beside it, runs the manual, and passes Pkg.test() with no network.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/../capi/common.sh"
unset CBX_LIBRARY JULIA_LOAD_PATH

for component in cbx_runtime cbx_development; do
  "$CMAKE" --install "$1" --prefix "$work/first" --component "$component" >/dev/null
done
mv first moved

# The empty entry stands for Julia's own depots. With a registry there, Pkg fetches none.
export JULIA_DEPOT_PATH=$work/depot: JULIA_PKG_OFFLINE=true JULIA_PKG_SERVER=
export JULIA_PKG_PRECOMPILE_AUTO=0
mkdir -p depot/registries/Empty
printf '%s\n' 'name = "Empty"' 'uuid = "6a5e1b0c-7c1d-4d0e-9a52-0f3c8d2b7e41"' '[packages]' \
  >depot/registries/Empty/Registry.toml

# Pkg.test() checks all bounds. With the same flags both runs share one precompiled package.
julia=("$2" --startup-file=no --project="$work/project" -O0 --check-bounds=yes)
"${julia[@]}" -e 'using Pkg; Pkg.develop(path = "moved/share/cbx_julia"); Pkg.test("CBX")'
"${julia[@]}" "$root/tests/julia/manual.jl" "$root"
