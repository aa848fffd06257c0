#: agent
bin=$(ls -d /usr/lib/postgresql/*/bin | tail -1)
$bin/initdb -D data -U dev -A trust --no-sync >/dev/null && $bin/pg_ctl -s -w -D data -l pg.log -o "-p $PORT -k $PWD" start
#: agent
psql -h "$PWD" -p "$PORT" -U dev -qAt postgres -c 'create table t as select 7 as n' -c 'select n from t'
#: agent
psql -h 127.0.0.1 -p "$PORT" -U dev -qAt postgres -c 'select count(*) from t'
#: agent
python3 -c 'import os; os.kill(int(open("data/postmaster.pid").readline()), 2)'
while test -e data/postmaster.pid; do sleep 0.05; done; echo stopped
