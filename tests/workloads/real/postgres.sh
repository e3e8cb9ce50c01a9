#!/bin/sh
# usage: postgres.sh prepare|run
# Runs queries in PostgreSQL's single-user mode, which opens no socket.
set -e
for bin in /usr/lib/postgresql/*/bin; do :; done
[ "$(id -u)" != 0 ] || exec setpriv --reuid=65534 --regid=65534 --clear-groups sh "$0" "$@"

if [ "$1" = prepare ]; then
    [ -d database ] || "$bin/initdb" --no-sync --auth=trust database >/dev/null
    exit
fi
exec "$bin/postgres" --single -F -c jit=off -D database postgres <<'END'
CREATE TEMP TABLE t AS SELECT i, i * 7919 % 10007 k, md5(i::text) s FROM generate_series(1, 200000) i
CREATE INDEX ON t(k, s)
SELECT count(*), max(a.s) FROM t a JOIN t b ON a.k = b.i WHERE b.s ~ '7.*a'
DO $$ BEGIN FOR i IN 1..9999 LOOP BEGIN PERFORM i / 0; EXCEPTION WHEN OTHERS THEN END; END LOOP; END $$
END
