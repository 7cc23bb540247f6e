# Runtimes that generate code, and a compiler for the library that dumps their stacks.
need_debian gcc libc6-dev
command -v node >/dev/null || need_debian nodejs
command -v javac >/dev/null || need_debian default-jdk-headless

# `-X perf_jit` came with Python 3.13, which Debian 12 lacks.
has_perf_jit() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 13))' 2>/dev/null; }
if ! has_perf_jit "$tools/python-jit/bin/python3"; then
	if has_perf_jit python3; then
		mkdir -p "$tools/python-jit/bin"
		ln -sf "$(command -v python3)" "$tools/python-jit/bin/python3"
	elif command -v micromamba >/dev/null; then
		micromamba create --yes --quiet --prefix "$tools/python-jit" --channel conda-forge python=3.13
	else
		echo "The tests need Python 3.13 or later on PATH, or micromamba to install it" >&2 && exit 1
	fi
fi
