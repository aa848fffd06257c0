//! An HTTP server on loopback that records its calls, and can be told to fail or to hang.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::sandbox::eventually;

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub at: std::time::Instant,
}

impl Call {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub type Answer = (u16, Value);

#[derive(Default)]
struct Script {
    calls: Vec<Call>,
    /// For the next calls whose paths end so.
    faults: VecDeque<(String, Answer)>,
    /// For every call whose path ends so.
    outage: Option<(String, Answer)>,
}

pub struct Mock {
    pub url: String,
    script: Arc<Mutex<Script>>,
    hangs: watch::Sender<bool>,
    runtime: Option<Runtime>,
}

impl Mock {
    /// `api` may block.
    pub fn start(api: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (script, (hangs, hanging)) = (Arc::new(Mutex::new(Script::default())), watch::channel(false));
        let (api, shared) = (Arc::new(api), script.clone());
        let handle = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let call =
                Call { path: uri.path().to_owned(), headers, body: body.to_vec(), at: std::time::Instant::now() };
            let fault = {
                let mut script = shared.lock().unwrap();
                script.calls.push(call.clone());
                let index = script.faults.iter().position(|(ending, _)| call.path.ends_with(ending));
                let outage = script.outage.clone().filter(|(ending, _)| call.path.ends_with(ending));
                index.and_then(|index| script.faults.remove(index)).or(outage)
            };
            _ = hanging.clone().wait_for(|hangs| !hangs).await;
            let answer = tokio::task::spawn_blocking(move || fault.map_or_else(|| api(&call), |(_, answer)| answer));
            let (status, body) = answer.await.unwrap();
            (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { url, script, hangs, runtime: Some(runtime) }
    }

    pub fn fail_once(&self, ending: &str, answer: Answer) {
        self.script.lock().unwrap().faults.push_back((ending.to_owned(), answer));
    }

    /// Until it is called again. `None` ends the outage.
    pub fn keep_failing(&self, ending: &str, answer: Option<Answer>) {
        self.script.lock().unwrap().outage = answer.map(|answer| (ending.to_owned(), answer));
    }

    /// While it hangs, calls are recorded and get no answer.
    pub fn hang(&self, hangs: bool) {
        self.hangs.send_replace(hangs);
    }

    pub fn calls(&self, ending: &str) -> Vec<Call> {
        self.script.lock().unwrap().calls.iter().filter(|call| call.path.ends_with(ending)).cloned().collect()
    }

    /// The calls so far, once there are at least `count`.
    #[track_caller]
    pub fn await_calls(&self, ending: &str, count: usize) -> Vec<Call> {
        eventually(&format!("{count} calls reach {ending:?}"), || {
            Some(self.calls(ending)).filter(|it| it.len() >= count)
        })
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}
