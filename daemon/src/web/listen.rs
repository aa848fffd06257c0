//! Accepts connections, within limits that keep a flood from costing the hooks their file descriptors.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use approvald_schema::config::TlsConfig;
use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

const CONNECTIONS: usize = 96;
const HEADER_BYTES: usize = 64 << 10;

/// For a handshake, for a request's headers, and between requests.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Listener {
    pub address: SocketAddr,
    sockets: Vec<TcpListener>,
    certificate: Option<Certificate>,
}

impl Listener {
    /// `dir` is where the certificate's relative paths start.
    pub async fn bind(listen: &str, tls: Option<&TlsConfig>, dir: &Path) -> anyhow::Result<Self> {
        let certificate = tls.map(|tls| Certificate { chain: dir.join(&tls.certificate), key: dir.join(&tls.key) });
        certificate.as_ref().map(Certificate::load).transpose()?;
        let mut sockets = bind_both(listen).await;
        // The port that the system picks may be free at only one of the two addresses.
        for _ in (0..8).filter(|_| listen.ends_with(":0")) {
            if sockets.is_err() {
                sockets = bind_both(listen).await;
            }
        }
        let (address, sockets) = sockets?;
        Ok(Self { address, sockets, certificate })
    }

    /// Runs until it is dropped, which ends its connections too.
    pub async fn serve(self, router: Router) {
        self.serve_many(router, CONNECTIONS).await;
    }

    /// A connection past `limit` waits in the system's queue.
    pub async fn serve_many(self, router: Router, limit: usize) {
        let places = Arc::new(Semaphore::new(limit));
        let mut connections = JoinSet::new();
        while let Ok(place) = places.clone().acquire_owned().await {
            while connections.try_join_next().is_some() {}
            let accepted = std::future::poll_fn(|context| {
                let mut polls = self.sockets.iter().map(|socket| socket.poll_accept(context));
                polls.find(std::task::Poll::is_ready).unwrap_or(std::task::Poll::Pending)
            });
            match accepted.await {
                Ok((stream, _)) => {
                    let (router, certificate) = (router.clone(), self.certificate.clone());
                    connections.spawn(async move {
                        if let Err(error) = converse(stream, certificate, router).await {
                            tracing::debug!("a connection to the inbox ended: {error:#}");
                        }
                        drop(place);
                    });
                }
                Err(error) => {
                    tracing::warn!("the inbox cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

/// `localhost` is two addresses, and whoever held the other could serve a page that uses our passkeys.
async fn bind_both(listen: &str) -> anyhow::Result<(SocketAddr, Vec<TcpListener>)> {
    let cannot = |on: &str| format!("cannot listen on {on}; set another `listen` in config.toml");
    let socket = TcpListener::bind(listen).await.with_context(|| cannot(listen))?;
    let address = socket.local_addr()?;
    let mut sockets = vec![socket];
    let twin: Option<SocketAddr> = match address {
        SocketAddr::V4(v4) if v4.ip().is_loopback() || v4.ip().is_unspecified() => {
            Some((Ipv6Addr::LOCALHOST, v4.port()).into())
        }
        SocketAddr::V6(v6) if v6.ip().is_loopback() => Some((Ipv4Addr::LOCALHOST, v6.port()).into()),
        _ => None,
    };
    if let Some(twin) = twin {
        match TcpListener::bind(twin).await {
            Ok(socket) => sockets.push(socket),
            Err(error) if error.kind() == ErrorKind::AddrInUse => bail!("{}: {error}", cannot(&twin.to_string())),
            Err(error) => tracing::debug!("this machine has no {twin}: {error}"),
        }
    }
    Ok((address, sockets))
}

async fn converse(stream: TcpStream, certificate: Option<Certificate>, router: Router) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let Some(certificate) = certificate else { return http(stream, router).await };
    let acceptor = certificate.load().inspect_err(|error| tracing::warn!("{error:#}"))?;
    http(tokio::time::timeout(PATIENCE, acceptor.accept(stream)).await??, router).await
}

async fn http(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) -> anyhow::Result<()> {
    let mut server = hyper::server::conn::http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(HEADER_BYTES);
    Ok(server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await?)
}

/// Read for each connection, so that a renewed certificate needs no restart.
#[derive(Clone)]
struct Certificate {
    chain: PathBuf,
    key: PathBuf,
}

impl Certificate {
    fn load(&self) -> anyhow::Result<TlsAcceptor> {
        let (chain_path, key_path) = (self.chain.display(), self.key.display());
        let chain = CertificateDer::pem_file_iter(&self.chain).and_then(Iterator::collect);
        let chain = chain.with_context(|| format!("cannot read tls.certificate, {chain_path}, as PEM"))?;
        let key = PrivateKeyDer::from_pem_file(&self.key);
        let key = key.with_context(|| format!("cannot read tls.key, {key_path}, as a PEM key without a passphrase"))?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is the one that ureq brings")]
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .with_context(|| format!("{chain_path} is not a certificate for the key in {key_path}"))?;
        Ok(TlsAcceptor::from(Arc::new(config)))
    }
}
