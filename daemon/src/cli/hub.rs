//! The command hub.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use approvald_schema::config::{Span, TlsConfig};

use super::log::input;
use crate::hub::{self, Location, Settings};
use crate::web::address;

const DATABASE_VARIABLE: &str = "APPROVALD_DATABASE";

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Run a hub in the foreground. It makes its tables on first start
    #[command(after_help = "Examples:\n  approvald hub serve --database postgres://approvald@localhost/approvald\n  \
                            approvald hub serve --listen 127.0.0.1:7458 --public-url https://hub.example.com --retain 400d")]
    Serve(Serve),
}

#[derive(Debug, clap::Args)]
pub struct Serve {
    /// PostgreSQL's address [default: APPROVALD_DATABASE, which keeps a password off the command line]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Trust this certificate authority for the database, in place of the public ones
    #[arg(long, value_name = "FILE")]
    database_ca: Option<PathBuf>,
    /// The most connections to the database, besides one that listens
    #[arg(long, value_name = "N", default_value = "16")]
    pool: NonZeroUsize,
    /// The address and port to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7458")]
    listen: String,
    /// The HTTPS address at which browsers reach the hub
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// The most connections at once. A machine keeps up to three
    #[arg(long, value_name = "N", default_value = "10000")]
    connections: NonZeroUsize,
    /// Let only these keys start a team; may be repeated [default: anyone who reaches the hub]
    #[arg(long, value_name = "KEY.pub")]
    founder: Vec<PathBuf>,
    /// Erase requests' content after this long, and forget a machine that has been away as long [default: keep all]
    #[arg(long, value_name = "TIME", value_parser = super::lifetime)]
    retain: Option<Span>,
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Serve(serve) = self;
        let database = serve.database.or_else(|| std::env::var(DATABASE_VARIABLE).ok());
        let database =
            database.with_context(|| format!("give PostgreSQL's address as --database, or in {DATABASE_VARIABLE}"))?;
        let settings = Settings {
            database: Location::new(&database, serve.database_ca.as_deref())?,
            pool: serve.pool.get(),
            listen: serve.listen,
            tls: serve.tls_certificate.zip(serve.tls_key).map(|(certificate, key)| TlsConfig { certificate, key }),
            public_url: serve.public_url.as_deref().map(address::public).transpose()?,
            connections: serve.connections.get(),
            founders: input::approvers(&serve.founder)?,
            retain: serve.retain.map(|span| span.0),
        };
        let colour = std::io::stderr().is_terminal() && console::colors_enabled_stderr();
        let logs = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(tracing::Level::INFO);
        logs.with_ansi(colour).with_target(false).log_internal_errors(false).init();
        hub::serve(settings).map(|()| ExitCode::SUCCESS)
    }
}
