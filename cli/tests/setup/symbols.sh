# The compilers that make the binaries for the tests of symbols and bundles, and the programs that read the results.

need_debian gcc g++ binutils lld bzip2 xz-utils zip unzip dwz debuginfod linux-perf
