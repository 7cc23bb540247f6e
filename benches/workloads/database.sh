# PostgreSQL under pgbench: forked processes that spend much of their time in the kernel. It listens on no port.
source "$(dirname "$0")/common.sh"

PATH=$(pg_config --bindir):$PATH
export PGHOST=$(mktemp -d) PGDATABASE=postgres
trap 'rm -rf "$PGHOST"' EXIT
as_user=()
if [ "$(id -u)" = 0 ]; then
	chown nobody "$PGHOST"
	as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi
record -e cpu-clock -c 50000 -g -- "${as_user[@]}" bash -ec '
	cd "$PGHOST"
	initdb --no-sync data
	pg_ctl start --wait -D data -l log -o "-h \"\" -k $PGHOST -F"
	trap "pg_ctl stop -D data" EXIT
	pgbench --quiet --initialize --scale 4
	pgbench --client 4 --transactions "$1"' database "$(scaled 10000)"
finish
