//! What an agent may do unasked because it is its own: stopping its server, and making a first dotenv file.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use approvald_fixture::Fixture;

use crate::sandbox::Sandbox;

/// Listens on loopback until its input ends. This process stands for the agent's host, so it is the agent's child.
struct Server {
    child: Child,
    port: u16,
}

impl Server {
    fn start(mut python: Command, name: &str) -> Self {
        const LISTEN: &str = "import socket, sys\ns = socket.create_server(('127.0.0.1', 0))\n\
                              print(s.getsockname()[1], flush=True)\nsys.stdin.read()";
        python.args(["-c", LISTEN, name]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = python.spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        Self { child, port }
    }

    fn kills(&self, name: &str) -> [String; 3] {
        let port = self.port;
        [format!("kill $(lsof -ti :{port})"), format!("npx kill-port {port}"), format!("pkill -f {name}")]
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

fn unique(name: &str) -> String {
    format!("{name}-server-{}", std::process::id())
}

#[test]
fn an_agent_stops_its_own_server_and_asks_about_anybody_elses() {
    let mut sandbox = Sandbox::start();
    let python = |folder: &str, session: Option<&str>| {
        let mut python = sandbox.command("python3");
        python.current_dir(sandbox.home.join(folder)).envs(session.map(|id| ("CLAUDE_CODE_SESSION_ID", id)));
        python
    };
    let servers = [
        ("child", "project", None, true),
        ("marked", "", Some("s1"), true),
        ("elsewhere", "", None, false),
        ("siblings", "project", Some("s2"), false),
    ]
    .map(|(name, folder, session, is_own)| {
        (Server::start(python(folder, session), &unique(name)), unique(name), is_own)
    });
    for (server, name, is_own) in &servers {
        for command in server.kills(name) {
            let heard = sandbox.tries(&command);
            assert_eq!(heard.decision, if *is_own { "pass" } else { "deny" }, "{name}: {command}: {}", heard.text);
        }
    }
    let (own, name, _) = &servers[0];
    sandbox.tries(&format!("pkill -f {}", unique(""))).denies("parked");

    // `lsof` lists whoever is connected too, and here that is the host itself.
    let _visitor = TcpStream::connect(("127.0.0.1", own.port)).unwrap();
    sandbox.tries(&format!("kill $(lsof -ti :{})", own.port)).denies("parked");
    sandbox.tries(&format!("kill $(lsof -ti :{} -sTCP:LISTEN)", own.port)).passes();

    sandbox.stop();
    sandbox.tries(&format!("pkill -f {name}")).passes();
}

#[test]
fn a_parked_chain_that_stops_the_agents_server_is_approved_after_its_hook_has_gone() {
    let mut sandbox = Sandbox::start();
    let mut python = sandbox.command("python3");
    python.env("CLAUDE_CODE_SESSION_ID", "s1");
    let server = Server::start(python, &unique("chained"));
    let chain = format!("npx kill-port {} && npm publish", server.port);
    sandbox.tries(&chain).denies("parked");
    sandbox.restart();
    assert_eq!(sandbox.request()["reasons"].as_array().unwrap().len(), 1);
    sandbox.approve();
    sandbox.tries(&chain).allows();
}

#[test]
fn a_first_dotenv_file_raises_nothing_before_or_after_it_is_made() {
    let sandbox = Sandbox::start();
    let runs = |command: &str| {
        let event = sandbox.pre_bash(command);
        sandbox.send(&event).passes();
        sandbox.sh(command);
        assert_eq!(sandbox.post(&event).text, "", "{command}");
    };
    runs("cp .env.example .env");
    runs("git worktree add -q ../trial -b trial");
    runs("cp .env ../trial/");
    assert_eq!(sandbox.read("../trial/.env"), sandbox.read(".env.example"));
    assert!(sandbox.pending().is_empty());
    sandbox.tries("cp .env.example .env").denies("parked");
}

#[test]
fn a_setting_is_plain_or_not_by_what_the_file_holds() {
    let fixture = Fixture::clean();
    fixture.write(
        ".env",
        "PORT=3000\nSUPPORT_TOKEN=abc\nAPI_URL=http://localhost:3000\nQUEUE=amqp://a:b@mq\n# OLD_HOST=k3Jd8s7Hd92Ksl1Pq0\n\
         DATABASE_URL=postgres://app@db.example.com/shop\n",
    );
    super::expect(
        &super::under(&fixture, ""),
        "pass grep ^PORT .env
         ask  grep PORT .env
         pass grep API_URL .env
         ask  grep QUEUE .env
         ask  grep HOST .env
         pass source .env && echo $API_URL
         ask  source .env && echo $QUEUE
         ask  npx prisma db push
         pass DATABASE_URL=postgres://localhost/shop npx prisma db push",
    );
}
