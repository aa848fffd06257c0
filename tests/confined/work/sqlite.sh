#: agent
python3 -c '
import sqlite3
for mode in "wal", "delete":
    db = sqlite3.connect(f"{mode}.db")
    db.execute(f"pragma journal_mode = {mode}")
    db.execute("create table t(n)")
    with db:
        db.executemany("insert into t values (?)", [(n,) for n in range(1000)])
    db.execute("vacuum")
    print(sqlite3.connect(f"{mode}.db").execute("select sum(n) from t").fetchone())'
