//! A model on loopback that says what the test tells it to, in each client's own API.

use std::sync::mpsc;

use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tokio::sync::oneshot;

/// A tool's name and its arguments. A string makes a free-form call, and `server.tool` one in a namespace.
pub type ToolCall = (&'static str, Value);

/// A client that waits for the model's next move.
pub struct Turn {
    /// All that the model has been told since its last move.
    pub heard: String,
    reply: oneshot::Sender<Option<ToolCall>>,
}

impl Turn {
    /// `None` ends the turn.
    pub fn answer(self, call: Option<ToolCall>) {
        self.reply.send(call).unwrap();
    }
}

pub struct Model {
    pub url: String,
    pub turns: mpsc::Receiver<Turn>,
    _runtime: tokio::runtime::Runtime,
}

impl Model {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, turns) = mpsc::channel();
        let routes = Router::new().route("/{*path}", routing::post(complete)).with_state(sender);
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, turns, _runtime: runtime }
    }
}

async fn complete(State(turns): State<mpsc::Sender<Turn>>, uri: Uri, Json(request): Json<Value>) -> Response {
    let api = match uri.path() {
        "/v1/messages" => messages,
        "/v1/responses" => responses,
        "/v1/chat/completions" => chat,
        path if path.ends_with(":streamGenerateContent") => generate_content,
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let history = ["messages", "input", "contents"].iter().find_map(|key| request[key].as_array()).unwrap();
    // Requests on the side, as for a title, offer no tools.
    let mut call = None;
    if request["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
        let (reply, answered) = oneshot::channel();
        turns.send(Turn { heard: heard(history), reply }).unwrap();
        call = answered.await.unwrap_or_default();
    }
    let events = api(&format!("call_{}", fastrand::u64(..)), call);
    let frame = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(text), _) => format!("data: {text}\n\n"),
        (_, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    ([(header::CONTENT_TYPE, "text/event-stream")], events.iter().map(frame).collect::<String>()).into_response()
}

fn heard(history: &[Value]) -> String {
    fn strings(value: &Value) -> String {
        match value {
            Value::String(text) => format!("{text}\n"),
            Value::Array(items) => items.iter().map(strings).collect(),
            Value::Object(fields) => fields.values().map(strings).collect(),
            _ => String::new(),
        }
    }
    let is_own = |item: &Value| {
        matches!(item["role"].as_str(), Some("assistant" | "model"))
            || item["type"].as_str().is_some_and(|kind| kind.ends_with("_call"))
    };
    history.rsplit(is_own).next().unwrap().iter().map(strings).collect()
}

fn messages(id: &str, call: Option<ToolCall>) -> Vec<Value> {
    let (block, delta, stop) = match call {
        Some((name, input)) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "done"}), "end_turn"),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message =
        json!({"id": id, "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(id: &str, call: Option<ToolCall>) -> Vec<Value> {
    let mut item = match &call {
        Some((_, Value::String(input))) => json!({"type": "custom_tool_call", "call_id": id, "input": input}),
        Some((_, input)) => json!({"type": "function_call", "call_id": id, "arguments": input.to_string()}),
        None => json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}),
    };
    item["id"] = format!("fc_{id}").into();
    match call.map(|(name, _)| (name, name.split_once('.'))) {
        Some((_, Some((namespace, name)))) => (item["namespace"], item["name"]) = (namespace.into(), name.into()),
        Some((name, None)) => item["name"] = name.into(),
        None => {}
    }
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
    let response = json!({"id": id, "output": [item], "status": "completed", "usage": usage});
    vec![
        json!({"type": "response.created", "response": {"id": id, "output": []}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}

fn chat(id: &str, call: Option<ToolCall>) -> Vec<Value> {
    let (delta, finish) = match call {
        Some((name, input)) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            let calls = json!([{"index": 0, "id": id, "type": "function", "function": function}]);
            (json!({"role": "assistant", "tool_calls": calls}), "tool_calls")
        }
        None => (json!({"role": "assistant", "content": "done"}), "stop"),
    };
    let chunk = json!({
        "id": id, "object": "chat.completion.chunk", "created": 1, "model": "m",
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    });
    vec![chunk, "[DONE]".into()]
}

fn generate_content(id: &str, call: Option<ToolCall>) -> Vec<Value> {
    let part = match call {
        Some((name, args)) => json!({"functionCall": {"id": id, "name": name, "args": args}}),
        None => json!({"text": "done"}),
    };
    vec![json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    })]
}
