#: person
cat >interrupt.py <<'END'
import os, pty, signal
pid, terminal = pty.fork()
if pid == 0:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvp("sh", ["sh", "-c", "echo ready >/dev/tty; exec sleep 600"])
print(os.read(terminal, 100).split()[0].decode(), flush=True)
os.write(terminal, b"\x03")
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
END
cat >pool.py <<'END'
import multiprocessing
if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
END
#: agent
python3 interrupt.py && python3 pool.py
#: agent
mkfifo pipe && { echo through >pipe & sleep 0.1; cat pipe; wait; } && { cat pipe & echo again >pipe; wait; }
#: agent
seq 200000 | sort -r | tee all.txt | grep 7 | cut -c1-3 | uniq | tr 1 2 | sed s/2/x/ | sort | head -3; yes | head -1
#: agent
diff <(echo a) <(echo a) && echo out >/dev/stdout && echo in | cat /dev/stdin && echo far | tee >(cat >far.txt) >/dev/null
#: agent
(umask 027 && touch f && mkdir d) && ln -s f l && ln f h && chmod u+x f && touch -d 2020-01-02 h && stat -c '%n %a %h' f d && date -r f +%F
#: agent
tar czf ../project/all.tgz src docs && mkdir out && tar xzf all.tgz -C out && mv out moved && find moved -type f | sort && rm -r moved
#: agent
t=$(mktemp) && printf '#!/bin/sh\necho ran\n' >"$t" && chmod +x "$t" && sh "$t" && grep -c ran "$t"; exit 3
