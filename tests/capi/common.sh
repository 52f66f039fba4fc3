# shellcheck shell=bash
# Sourced by the scripts here. Gives them `root`, and moves into a temporary folder, `work`.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

: "${CC:=cc}" "${CXX:=c++}" "${CMAKE:=cmake}" "${PYTHON:=python3}"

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
  cp -r "$root"/{CMakeLists.txt,README.md,docs,include,src,capi} "$1"
  git -C "$1" init -q -b main
  git -C "$1" add .
  git -C "$1" -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
    commit -qm "The working tree"
}

# check_manual <folder>  it holds every page, and every file that a page links to.
check_manual() {
  local page link
  for page in "$root"/README.md "$root"/docs/*.md; do
    page=$1/${page#"$root"/}
    [[ -f $page ]] || fail "$page is missing"
    while read -r link; do
      [[ -e ${page%/*}/$link ]] || fail "$page links to $link, which is not installed"
    done < <(grep -oP '\]\(\K[\w./-]+(?=[#)])' "$page")
  done
}

# check_portable <file>...  each needs glibc 2.28 at most, the libgcc_s of its time, and no libstdc++.
check_portable() {
  local file
  for file in "$@"; do
    objdump -p "$file" >headers
    grep -q ' GLIBC_2' headers || fail "could not read the versions that $file needs"
    if grep NEEDED headers | grep -vE ' (lib(cbx|c|m|dl|rt|pthread|gcc_s)|ld-linux.*)\.so'; then
      fail "$file needs these libraries"
    fi
    if sed '1,/^Version References/d' headers | grep '^ *0x' |
      grep -vE ' (CBX_.*|GCC_[3-7]\..*|GLIBC_2\.(1?[0-9]|2[0-8])(\..*)?)$'; then
      fail "$file needs these symbol versions, which a system with glibc 2.28 lacks"
    fi
  done
}

# pip_install_and_run <folder> <pip argument>...
pip_install_and_run() {
  "$PYTHON" -m pip --quiet --disable-pip-version-check install --target "$@"
  cp "$root/docs/examples/python_numpy.py" "$1"
  "$PYTHON" "$1/python_numpy.py"
  "$1/bin/cbx-run" grep -q "$1/cbx/libcbx_preload.so" /proc/self/maps
}
