#!/usr/bin/env bash
# The compilers that make the binaries for the tests of symbols and bundles, and the programs that read the results.
set -euo pipefail
. "$(dirname "$0")/common.sh"

need_debian gcc g++ binutils lld bzip2 xz-utils zip unzip dwz debuginfod linux-perf
