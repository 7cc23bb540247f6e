# Sourced by the recipes that run SQLite: builds $TOOLS/sqlite-queries with debug information and no frame pointers.
if [ ! -x "$TOOLS/sqlite-queries" ]; then
	sqlite=$(sqlite_source)
	gcc -O2 -g -I "$sqlite" "$sqlite/sqlite3.c" "$recipes/queries.c" -lm -o "$TOOLS/sqlite-queries"
fi
