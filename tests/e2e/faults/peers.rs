//! The C library tells the daemon nothing of its peers, as macOS does of one that has closed its socket.

use std::time::{Duration, Instant};

use approvald_core::Home;
use approvald_core::client::Connection;
use approvald_schema::event::Host;
use approvald_schema::wire::{Need, Query, Report};

use crate::sandbox::{Sandbox, eventually};

const NO_PEERS: &str = "
    #include <errno.h>
    #include <sys/socket.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int getsockopt(int fd, int level, int name, void *value, socklen_t *size) {
        if (level == SOL_SOCKET && name == SO_PEERCRED) return errno = ENOTCONN, -1;
        return syscall(SYS_getsockopt, fd, level, name, value, size);
    }";

#[test]
fn an_event_whose_hook_the_kernel_cannot_name_counts_with_the_process_id_that_it_gives() {
    let mut sandbox = Sandbox::start();
    sandbox.kill();
    sandbox.write("../peers.c", NO_PEERS);
    sandbox.sh("cc -shared -fPIC -o ~/peers.so ~/peers.c");
    let mut serve = sandbox.approvald(&["serve"]);
    serve.env("LD_PRELOAD", sandbox.home.join("peers.so"));
    sandbox.serve_by(serve);

    // The host's child stands in for the hook, and ends when its input does.
    let mut host = sandbox.command("python3");
    let start = "import subprocess as s; open('../hook', 'w').write(str((hook := s.Popen('cat')).pid)); hook.wait()";
    let mut host = host.args(["-c", start]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let hook = eventually("it starts", || std::fs::read_to_string(sandbox.home.join("hook")).ok()?.parse().ok());
    let query = Query::EventFrom { hook, report: Report { host: Host::Claude, need: Need::Nothing } };
    let (event, deadline) = (sandbox.pre_bash("ls").to_string(), Instant::now() + Duration::from_secs(60));
    drop(Connection::send(&Home::new(&sandbox.state), &query, Some(event.as_bytes()), deadline).unwrap());

    let live = || sandbox.json(&["status", "--json"])["agents"].as_array().unwrap().len();
    eventually("the agent is live", || (live() == 1).then_some(()));
    host.wait().unwrap();
    eventually("its session ends with its host", || (live() == 0).then_some(()));
}
