# Shared by the scripts beside this one, each of which installs the real programs that one area's tests talk to.
# They run from the repository's root, and do nothing that is already done.

# Programs that do not come from the system go here. Tests find it through `support::tool`.
tools=${PERFDIG_TEST_TOOLS:-$PWD/target/test-tools}
mkdir -p "$tools"

# Installs the Debian packages that are missing.
need_debian() {
	local missing=() as_root=()
	if ! command -v apt-get >/dev/null; then
		echo "Not a Debian system: the tests need your system's equivalents of: $*" >&2
		return
	fi
	for package in "$@"; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	[ "$(id -u)" = 0 ] || as_root=(sudo)
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs Python packages into the environment at $tools/python.
need_python() {
	[ -x "$tools/python/bin/pip" ] || { need_debian python3-venv && python3 -m venv "$tools/python"; }
	"$tools/python/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}
