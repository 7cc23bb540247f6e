/* Fills, indexes, joins and rewrites an in-memory SQLite database: as many times as the argument says, or forever. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const LOAD =
    "CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, region INT);"
    "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INT, amount REAL, note TEXT);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)"
    "  INSERT INTO customers SELECT i, printf('customer %x', i * 7919), i % 17 FROM n;"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)"
    "  INSERT INTO orders SELECT i, i * 31 % 3000, i % 977 / 3.0, json_object('item', i % 101) FROM n;"
    "CREATE INDEX by_customer ON orders(customer, amount);";

static const char *const ANALYSE =
    "SELECT region, sum(amount) FROM orders JOIN customers c ON c.id = customer GROUP BY region ORDER BY 2;"
    "SELECT note ->> 'item', count(DISTINCT customer) FROM orders GROUP BY 1;"
    "SELECT rank() OVER (PARTITION BY region ORDER BY name) FROM customers WHERE name LIKE '%a%';"
    "UPDATE orders SET amount = amount * 1.1 WHERE id % 3 = 0;"
    "DELETE FROM orders WHERE customer IN (SELECT id FROM customers WHERE region < 4);";

static const char *const LOOK_UP =
    "SELECT name, (SELECT max(amount) FROM orders WHERE customer = c.id) FROM customers c WHERE id IN (5, 70, 900)";

static void run(sqlite3 *db, const char *sql) {
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK) {
        fprintf(stderr, "%s\n", sqlite3_errmsg(db));
        exit(1);
    }
}

int main(int argc, char **argv) {
    for (int round = 0; argc < 2 || round < atoi(argv[1]); round++) {
        sqlite3 *db;
        sqlite3_open(":memory:", &db);
        run(db, LOAD);
        run(db, ANALYSE);
        for (int i = 0; i < 3000; i++) run(db, LOOK_UP);
        sqlite3_close(db);
    }
}
