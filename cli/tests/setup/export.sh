# The real readers of what `perfdig export` writes.

need_python duckdb==2.0.0 pandas==3.1.1 polars==2.1.0 pyarrow==26.0.1 pyspark==4.3.0
command -v java >/dev/null || need_debian default-jre-headless

# Chrome DevTools' trace importer, the Firefox Profiler's own command line, and speedscope with a browser to run in.
need_debian chromium
command -v npm >/dev/null || need_debian nodejs npm
[ -d "$tools/viewers/node_modules/@firefox-devtools/profiler-cli" ] ||
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$tools/viewers" \
		@paulirish/trace_engine@0.0.72 @firefox-devtools/profiler-cli@0.10.0 speedscope@1.25.0

# `go build -pgo` came with Go 1.21, which Debian 12 lacks.
has_pgo() { "$1" help build 2>/dev/null | grep -e -pgo >/dev/null; }
if ! has_pgo "$tools/go/bin/go"; then
	if ! has_pgo go && command -v micromamba >/dev/null; then
		micromamba create --yes --quiet --prefix "$tools/go" --channel conda-forge go-nocgo=1.26.3
	else
		has_pgo go || need_debian golang-go
		has_pgo go || { echo "The tests need Go 1.21 or later on PATH, or micromamba to install it" >&2 && exit 1; }
		mkdir -p "$tools/go/bin"
		ln -sf "$(command -v go)" "$tools/go/bin/go"
	fi
fi
# Go compiles pprof on its first use.
GOCACHE=$tools/go-cache "$tools/go/bin/go" tool -n pprof >/dev/null
