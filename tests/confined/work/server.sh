#: person
echo GREETING=hello >.env
cat >serve.py <<'END'
import http.server, os, sys
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with open("requests.log", "a") as log:
            log.write(self.path + "\n")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(open(".env", "rb").read())
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Page).serve_forever()
END
#: agent
nohup setsid python3 serve.py >server.log 2>&1 &
echo $! >server.pid
#: agent
until curl -s "http://127.0.0.1:$PORT/first"; do sleep 0.05; done; cat requests.log
#: agent
python3 -c 'import os; os.kill(int(open("server.pid").read()), 15)'
while curl -s "http://127.0.0.1:$PORT/" >/dev/null; do sleep 0.05; done; echo stopped
