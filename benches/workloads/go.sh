# A Go program that type-checks Go's own library: frame pointers, and much inlining in its debug information.
source "$(dirname "$0")/common.sh"

command -v go >/dev/null || { echo "the go workload needs Go on the PATH" >&2 && exit 1; }
export GOCACHE=$TOOLS/go-cache GOROOT=$(go env GOROOT) CGO_ENABLED=0
go build -o "$TOOLS/typecheck" "$recipes/typecheck.go"
record_megabytes 80 -e cpu-clock -c 50000 -g -- "$TOOLS/typecheck"
finish
