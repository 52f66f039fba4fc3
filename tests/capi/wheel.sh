#!/usr/bin/env bash
# wheel.sh <wheel>: it installs, works, and asks no more of a system than its name says. PYTHON
# names another interpreter.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

pip_install_and_run site "$1"
[[ $1 != *-abi3-* || -f site/cbx/_core.abi3.so ]] || fail "the extension is for one Python only"
check_portable site/bin/cbx-run site/cbx/*.so*
check_manual site/cbx/manual
exports=$(nm -D --defined-only --just-symbols site/cbx/_core*.so)
[[ $exports == PyInit__core ]] || fail "the extension exports more than its entry point: $exports"
# This extension has a C++ runtime of its own, which the release build's has not.
CBX_BACKEND=host "$root/tests/python/run" test "$work"
