//! As much of an HTTP client as the hub needs, so that a thousand machines cost the benchmark little.

use std::io;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

/// One connection, which is made again when the hub has closed it.
pub struct Line {
    port: u16,
    team: String,
    authorization: String,
    stream: Option<BufReader<TcpStream>>,
}

impl Line {
    pub fn new(port: u16, team: impl ToString, authorization: String) -> Self {
        Self { port, team: team.to_string(), authorization, stream: None }
    }

    pub fn another(&self) -> Self {
        Self::new(self.port, &self.team, self.authorization.clone())
    }

    /// With a `body` it is a POST. Any answer but 200 ends the benchmark.
    pub async fn call(&mut self, route: &str, body: Option<Value>) -> Value {
        let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
        let Self { team, authorization, .. } = self;
        let request = format!(
            "{method} /v1/teams/{team}/{route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: {authorization}\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let (status, answer) = match self.exchange(&request).await {
            Ok(answered) => answered,
            Err(_) => self.exchange(&request).await.unwrap(),
        };
        assert!(status.contains(" 200 "), "{route}: {status}{}", String::from_utf8_lossy(&answer));
        serde_json::from_slice(&answer).unwrap()
    }

    async fn exchange(&mut self, request: &str) -> io::Result<(String, Vec<u8>)> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => BufReader::new(TcpStream::connect(("127.0.0.1", self.port)).await?),
        };
        stream.get_ref().set_nodelay(true)?;
        stream.write_all(request.as_bytes()).await?;
        let (mut status, mut header, mut length) = (String::new(), String::new(), 0);
        stream.read_line(&mut status).await?;
        while header != "\r\n" {
            header.clear();
            if stream.read_line(&mut header).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            length = header.strip_prefix("content-length: ").map_or(length, |value| value.trim().parse().unwrap());
        }
        let mut answer = vec![0; length];
        stream.read_exact(&mut answer).await?;
        self.stream = Some(stream);
        Ok((status, answer))
    }
}
