# shellcheck shell=bash
# Sourced by the scripts here. Gives them `root`, and moves into a temporary folder, `work`.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

: "${CC:=cc}" "${CXX:=c++}" "${CMAKE:=cmake}"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# The C headers, preprocessed.
c_declarations() {
  printf '#include "%s"\n' "$root"/include/cbx/*.h | "$CC" -x c -I"$root/include" -E -P -
}

# build_consumer <cmake option>...  builds the project in consumer/ from a copy, and runs its program.
build_consumer() {
  cp -r "$root/tests/capi/consumer" .
  "$CMAKE" -S consumer -B consumer-build -G Ninja "$@"
  "$CMAKE" --build consumer-build -j "$(nproc)"
  consumer-build/from_c
  consumer-build/from_cpp
}

# commit_working_tree <folder>  makes a repository of it, so that uncommitted changes are tested too.
commit_working_tree() {
  mkdir "$1"
  cp -r "$root"/{CMakeLists.txt,README.md,include,src,capi} "$1"
  git -C "$1" init -q -b main
  git -C "$1" add .
  git -C "$1" -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
    commit -qm "The working tree"
}
