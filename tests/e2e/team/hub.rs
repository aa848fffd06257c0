//! The hub as its operator meets it.

use approvald_fixture::postgres::Postgres;
use approvald_schema::Bytes;
use serde_json::json;

use super::{Crew, Hub, TWO_FOR_WORKFLOWS, call, first_id, public, says};
use crate::sandbox::{Sandbox, eventually, text};

impl Sandbox {
    fn publishes_alone(&self, hub: &str, options: &[&str]) -> std::process::Output {
        let key = self.key.to_str().unwrap();
        self.write(
            "../team.toml",
            format!("admins = {{ count = 1, of = \"me\" }}\n[people]\nme = [{:?}]\n", public(key)),
        );
        self.run(&[&["team", "publish", "../team.toml", "--hub", hub, "--yes", "--key", key], options].concat())
    }
}

#[test]
fn only_members_read_anything_and_one_team_never_sees_anothers() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    let (request, hub, outsider) = (crew.park_edit(), &crew.hubs[0].url, Sandbox::start());
    says(&outsider.refused(&["team", "join", hub, "--id", &crew.id, "--yes"]), "knows no team with this id in which");
    let theirs = first_id(&text(&outsider.publishes_alone(hub, &[]).stdout));
    outsider.signed(&["team", "join", hub, "--id", &theirs, "--yes"]);
    assert!(outsider.pending().is_empty());
    says(&outsider.refused(&["approve", &request]), "no open request has an id");

    let log = crew.dev.json(&["status", "--json"])["log"].as_str().unwrap().to_owned();
    let (entries, checkpoint) = (format!("machines/{log}/entries?from=0"), format!("machines/{log}/checkpoint"));
    let reads = [
        "versions",
        "proposals",
        "machines",
        "passkeys",
        "requests",
        "mail?roster=0",
        &format!("requests/{request}"),
        &entries,
        &checkpoint,
    ];
    let wrong_secret = format!("Bearer machine.{log}.{}", "0".repeat(64));
    for route in reads {
        let get = |team: &str, authorization: &str| {
            call(&format!("{hub}/v1/teams/{team}/{route}"), authorization, None).unwrap()
        };
        assert_eq!(get(&crew.id, &crew.lead.authorization()).0, 200, "{route}");
        for stranger in ["", "Bearer visit.e30", &wrong_secret, &outsider.authorization()] {
            assert_eq!(get(&crew.id, stranger), get(&"1".repeat(64), stranger));
            assert_eq!(get(&crew.id, stranger).0, 401, "{route}");
        }
        let (_, within_their_own) = get(&theirs, &outsider.authorization());
        assert!(
            ![&log, &request, &crew.id].iter().any(|id| within_their_own.contains(*id)),
            "{route}: {within_their_own}"
        );
    }
    for route in ["versions", "machines", "leave", "log", "votes", "passkeys", "invitations"] {
        let url = format!("{hub}/v1/teams/{}/{route}", crew.id);
        assert_eq!(call(&url, &outsider.authorization(), Some(b"{}")).unwrap().0, 401, "{route}");
    }
}

#[test]
fn it_tells_its_health_and_its_metrics_and_keeps_to_its_limits() {
    let mut crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.both_approve(&crew.park_edit());
    let hub = crew.hubs[1].url.clone();
    let get = |path: &str| call(&format!("{hub}/{path}"), "", None).unwrap();
    assert_eq!(get("health"), (200, "ok\n".into()));
    let metrics = get("metrics").1;
    says(&metrics, "# TYPE approvald_hub_votes_total counter\napprovald_hub_votes_total 2\n");
    assert!(!metrics.contains(&crew.id[..12]));

    let member = crew.lead.authorization();
    for (route, length) in [("votes", 2 << 20), ("log", 17 << 20)] {
        use std::io::{Read, Write};
        let mut stream = std::net::TcpStream::connect(hub.trim_start_matches("http://")).unwrap();
        let head = format!(
            "POST /v1/teams/{}/{route} HTTP/1.1\r\nHost: x\r\nAuthorization: {member}\r\nContent-Length: {length}\r\n\r\n",
            crew.id
        );
        stream.write_all(head.as_bytes()).unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(text(&status), "HTTP/1.1 413");
    }
    says(
        &call(&format!("{hub}/v1/teams/{}/votes", crew.id), &member, Some(b"[")).unwrap().1,
        "not the JSON that this route takes",
    );
    let strangers = format!("v1/teams/{}/versions", crew.id);
    eventually("strangers are slowed down", || (0..100).any(|_| get(&strangers).0 == 429).then_some(()));
    crew.lead.ok(&["team", "sync"]);

    crew.postgres.crash();
    assert_eq!(get("health"), (503, "the hub cannot use its database".into()));
    crew.postgres.resume();
    eventually("it is healthy again", || (get("health").0 == 200).then_some(()));
}

#[test]
fn it_cosigns_a_checkpoint_and_refuses_a_log_that_shrinks_or_forks() {
    let mut crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.dev.stop();
    crew.dev.sh("cp -a ~/.approvald ~/earlier");
    crew.dev.serve();
    crew.park_edit();
    crew.dev.ok(&["team", "sync"]);
    let status = crew.dev.json(&["status", "--json"]);
    let output = crew.lead.run(&["team", "show", "--checkpoint", status["log"].as_str().unwrap()]);
    let note = text(&output.stdout);
    crew.dev.write("../checkpoint", &note);
    crew.dev.ok(&["log", "verify", "--checkpoint", "../checkpoint"]);

    // OpenSSL checks the cosignature, as c2sp.org/tlog-cosignature lays it out.
    let decode = |text: &str| Bytes::try_from(text.trim().to_owned()).unwrap().0;
    let (key, cosignature) =
        (decode(text(&output.stderr).splitn(3, '+').nth(2).unwrap()), decode(note.rsplit(' ').next().unwrap()));
    let seconds = u64::from_be_bytes(cosignature[4..12].try_into().unwrap());
    crew.dev.write("../message", format!("cosignature/v1\ntime {seconds}\n{}\n", note.split_once("\n\n").unwrap().0));
    crew.dev.write("../signature", &cosignature[12..]);
    crew.dev.write("../key.der", [b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", &key[1..]].concat());
    crew.dev
        .sh("cd && openssl pkeyutl -verify -pubin -keyform DER -inkey key.der -rawin -in message -sigfile signature");

    crew.dev.stop();
    crew.dev.sh("rm -r ~/.approvald && mv ~/earlier ~/.approvald");
    crew.dev.serve();
    crew.dev.await_problem("the log was cut short, or is an older copy");
    for tag in ["one", "two", "three"] {
        crew.dev.send(&crew.dev.pre_bash(&format!("npm publish --tag {tag}"))).denies("parked");
    }
    crew.dev.await_problem("does not extend the one that it holds");
    assert_eq!(
        crew.lead.ok(&["team", "show", "--checkpoint", status["log"].as_str().unwrap()]).lines().nth(2),
        note.lines().nth(2)
    );
}

#[test]
fn a_hub_that_is_restored_from_a_backup_gets_back_what_it_has_lost() {
    let mut crew = Crew::start("");
    assert!(crew.postgres.command("pg_dump").args(["--format=custom", "--file=hub.dump"]).status().unwrap().success());
    crew.publish(&crew.roster(TWO_FOR_WORKFLOWS));
    crew.dev.await_version(2);
    let id = crew.park_edit();

    crew.hubs.iter_mut().for_each(Hub::kill);
    let restore = ["--clean", "--single-transaction", "--dbname=postgres", "hub.dump"];
    assert!(crew.postgres.command("pg_restore").args(restore).status().unwrap().success());
    assert_eq!(crew.postgres.sql("SELECT latest, (SELECT count(*) FROM requests) FROM teams"), "1|0");
    crew.hubs.iter_mut().for_each(Hub::resume);
    assert_eq!(crew.newest(), id);
    crew.both_approve(&id);
    crew.make_edit();
}

#[test]
fn retention_erases_old_content_and_forgets_machines_that_are_long_gone() {
    let mut crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.both_approve(&crew.park_edit());
    crew.make_edit();
    let open = crew.park(&crew.dev.pre_write(".github/workflows/new.yml", "name: new\n"));
    let gone = crew.backend.json(&["status", "--json"])["log"].as_str().unwrap().to_owned();
    crew.backend.stop();
    crew.postgres.sql(&format!(
        "UPDATE entries SET stored = now() - interval '31 days'; UPDATE requests SET changed = now() - interval '31 days';
         UPDATE machines SET seen = now() - interval '31 days' WHERE log = '{gone}'"
    ));
    let left = || {
        crew.postgres
            .sql("SELECT count(content), (SELECT count(*) FROM requests), (SELECT count(*) FROM machines) FROM entries")
    };
    assert_eq!(left(), "2|2|3");
    let _tidying = Hub::start(&crew.postgres.url(), &["--retain", "30d"]);
    eventually("the hub has tidied", || (left() == "1|1|2").then_some(()));
    says(&crew.lead.ok(&["pending", &open]), "+ name: new");
}

#[test]
fn both_of_its_links_can_be_tls_and_it_can_be_kept_to_named_founders() {
    let (mut postgres, founder, other) = (Postgres::start(), Sandbox::start(), Sandbox::start());
    let dir = postgres.dir().display().to_string();
    founder.sh(&format!(
        "cd '{dir}'
         new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1'
         $new -subj /CN=authority -keyout ca.key -out ca.pem
         $new -subj /CN=localhost -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost \
              -addext basicConstraints=CA:FALSE -keyout data/server.key -out data/server.crt
         chown --reference=data data/server.key"
    ));
    postgres.crash();
    postgres.settings.push("ssl=on".into());
    postgres.resume();
    let database = format!("{}?sslmode=verify-full", postgres.url());
    says(&founder.fails(&["hub", "serve", "--database", &database, "--listen", "127.0.0.1:0"]), "certificate");

    let [ca, certificate, key] = ["ca.pem", "data/server.crt", "data/server.key"].map(|name| format!("{dir}/{name}"));
    let allowed = format!("{}.pub", founder.key.display());
    let hub = Hub::start(
        &database,
        &["--database-ca", &ca, "--tls-certificate", &certificate, "--tls-key", &key, "--founder", &allowed],
    );
    let url = hub.url.replace("http:", "https:");
    says(&text(&founder.publishes_alone(&url, &[]).stderr), "cannot be reached");
    says(&text(&other.publishes_alone(&url, &["--ca", &ca]).stderr), "--founder may start a team");
    let id = first_id(&text(&founder.publishes_alone(&url, &["--ca", &ca]).stdout));
    founder.signed(&["team", "join", &url, "--id", &id, "--ca", &ca, "--yes"]);
    says(&founder.ok(&["team", "sync"]), "The hub holds all");
    let sql = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'approvald hub'";
    assert_eq!(postgres.sql(sql), "t");

    postgres.sql("INSERT INTO migrations VALUES (999)");
    let later = ["hub", "serve", "--database", &postgres.url(), "--listen", "127.0.0.1:0"];
    says(&founder.fails(&later), "a later approvald has upgraded this database");
    assert_eq!(founder.json(&["team", "show", "--json"])["version"], json!(1));
}
