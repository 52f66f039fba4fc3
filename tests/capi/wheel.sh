#!/usr/bin/env bash
# wheel.sh <folder>: the wheel there installs, works, and asks no more of a system than its tag says.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

pip_install_and_run site "$1"/cbx-*manylinux_2_28*.whl
check_portable site/bin/cbx-run site/cbx/*.so*
check_manual site/cbx/manual
exports=$(nm -D --defined-only --just-symbols site/cbx/_core*.so)
[[ $exports == PyInit__core ]] || fail "the extension exports more than its entry point: $exports"
# This extension has a C++ runtime of its own, which the release build's has not.
CBX_BACKEND=host "$root/tests/python/run" test "$work"
