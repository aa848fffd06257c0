//! Stands between a machine and a real hub, where it can lie, drop answers, or cut the machine off.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::call;
use crate::sandbox::eventually;

/// Gets the route's name, such as `mail`, and changes the hub's answer.
type Lie = Arc<dyn Fn(&str, &mut Value) + Send + Sync>;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Line {
    #[default]
    Open,
    /// Nothing gets through.
    Cut,
    /// Calls reach the hub, and their answers are lost.
    OneWay,
}

#[derive(Default)]
struct Script {
    lie: Option<Lie>,
    line: Line,
    /// The route and the body of each POST.
    posted: Vec<(String, Value)>,
    /// It takes votes and keeps them, where a hub would pass them on.
    hoards: bool,
    polls: usize,
}

pub struct Double {
    pub url: String,
    script: Arc<Mutex<Script>>,
    runtime: Option<Runtime>,
}

impl Double {
    /// Each call goes to the first of `hubs` that answers.
    pub fn before(hubs: &[&str]) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (script, hubs) = (
            Arc::new(Mutex::new(Script::default())),
            Arc::new(hubs.iter().map(|it| it.to_string()).collect::<Vec<_>>()),
        );
        let shared = script.clone();
        let handle = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let authorization = headers["authorization"].to_str().unwrap().to_owned();
            let pass =
                move || relay(&shared, &hubs, &uri, &authorization, (method == Method::POST).then_some(&body[..]));
            let (status, body) =
                tokio::task::spawn_blocking(pass).await.ok().flatten().unwrap_or((502, "no way through".into()));
            (StatusCode::from_u16(status).unwrap(), body)
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { url, script, runtime: Some(runtime) }
    }

    pub fn lie(&self, lie: impl Fn(&str, &mut Value) + Send + Sync + 'static) {
        self.script.lock().unwrap().lie = Some(Arc::new(lie));
    }

    pub fn be_honest(&self) {
        self.script.lock().unwrap().lie = None;
    }

    pub fn set(&self, line: Line) {
        self.script.lock().unwrap().line = line;
    }

    pub fn hoard_votes(&self) {
        self.script.lock().unwrap().hoards = true;
    }

    pub fn posted(&self, route: &str) -> Vec<Value> {
        self.script.lock().unwrap().posted.iter().filter(|it| it.0 == route).map(|it| it.1.clone()).collect()
    }

    /// Puts this into the machine's mail until the machine has fetched it and come back for more.
    pub fn deliver(&self, field: &'static str, items: Value) {
        self.lie(move |route, mail| {
            if route == "mail" {
                mail[field] = items.clone();
            }
        });
        let polls = || self.script.lock().unwrap().polls;
        let before = polls();
        eventually("the machine has had its mail", || (polls() >= before + 2).then_some(()));
        self.be_honest();
    }
}

fn relay(
    script: &Mutex<Script>,
    hubs: &[String],
    uri: &Uri,
    authorization: &str,
    body: Option<&[u8]>,
) -> Option<(u16, String)> {
    let route = uri.path().split('/').nth(4)?.to_owned();
    if route == "mail" {
        std::thread::sleep(Duration::from_millis(20));
    }
    let (lie, line, hoards) = {
        let mut script = script.lock().unwrap();
        script.polls += usize::from(route == "mail");
        script.posted.extend(body.map(|body| (route.clone(), serde_json::from_slice(body).unwrap())));
        (script.lie.clone(), script.line, script.hoards)
    };
    if hoards && route == "votes" {
        return Some((200, "{}".into()));
    }
    // No poll is left waiting at the hub, so that a lie takes effect at once.
    let path = uri.to_string().replace("wait=true", "wait=false");
    let mut answers =
        hubs.iter().filter(|_| line != Line::Cut).map(|hub| call(&format!("{hub}{path}"), authorization, body));
    let (status, text) = answers.find_map(Result::ok).filter(|_| line == Line::Open)?;
    let (Some(lie), Ok(mut answer)) = (lie, serde_json::from_str::<Value>(&text)) else { return Some((status, text)) };
    lie(&route, &mut answer);
    Some((status, answer.to_string()))
}

impl Drop for Double {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}
