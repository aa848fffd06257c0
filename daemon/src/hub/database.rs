//! PostgreSQL: where it is, a pool of connections to it, and its migrations.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use approvald_migrations::HUB_MIGRATIONS;
use approvald_schema::Digest;
use deadpool_postgres::{Manager, Object, Pool, Runtime};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde::de::DeserializeOwned;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failure::Failure;

/// For a connection, whether a new one or one from the pool.
const PATIENCE: Duration = Duration::from_secs(5);

/// How long a connection may go unanswered before it counts as dead.
const SILENCE: Duration = Duration::from_secs(20);

/// Any number will do that nothing else in the database locks.
const MIGRATION_LOCK: i64 = 0x6170_7072_6f76_616c;

#[derive(Clone)]
pub struct Location {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Location {
    /// A server elsewhere must show a certificate that `ca`, or else a public authority, has signed, unless the address
    /// says `sslmode=disable`.
    pub fn new(address: &str, ca: Option<&Path>) -> anyhow::Result<Self> {
        // The certificate is always verified, so libpq's names for that mean no more than `require`.
        let address =
            address.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config =
            address.parse().context("--database is not an address such as postgres://approvald@localhost/approvald")?;
        if config.get_ssl_mode() == SslMode::Prefer {
            let is_here = |host: &Host| !matches!(host, Host::Tcp(name) if !["localhost", "127.0.0.1", "::1"].contains(&name.as_str()));
            let is_plain = ca.is_none() && config.get_hosts().iter().all(is_here);
            config.ssl_mode(if is_plain { SslMode::Disable } else { SslMode::Require });
        }
        config
            .application_name("approvald hub")
            .connect_timeout(PATIENCE)
            .keepalives_idle(SILENCE)
            .tcp_user_timeout(SILENCE);

        let mut roots = RootCertStore::empty();
        match ca {
            Some(path) => {
                let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
                let (added, _) =
                    roots.add_parsable_certificates(read.with_context(|| format!("cannot read {}", path.display()))?);
                ensure!(added > 0, "{} holds no PEM certificate", path.display());
            }
            None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        }
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is the one that ureq brings")]
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }
}

pub struct Database {
    pub location: Location,
    pool: Pool,
    /// Of the key with which every copy of this hub cosigns checkpoints.
    pub witness_seed: Digest,
}

pub type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

impl Database {
    /// Makes or upgrades the tables.
    pub async fn open(location: Location, size: usize) -> anyhow::Result<Self> {
        let pool = Pool::builder(Manager::new(location.config.clone(), location.tls.clone()))
            .max_size(size)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(PATIENCE))
            .create_timeout(Some(PATIENCE))
            .build()?;
        let mut connection = pool.get().await.context("cannot connect to PostgreSQL")?;
        let witness_seed = migrate(&mut connection).await.context("cannot set up the hub's tables")?;
        Ok(Self { location, pool, witness_seed })
    }

    pub async fn connection(&self) -> Result<Object, Failure> {
        Ok(self.pool.get().await?)
    }

    /// One statement, which is its own transaction.
    pub async fn rows(&self, sql: &str, values: Values<'_>) -> Result<Vec<Row>, Failure> {
        let connection = self.connection().await?;
        Ok(connection.query(&connection.prepare_cached(sql).await?, values).await?)
    }

    pub async fn row(&self, sql: &str, values: Values<'_>) -> Result<Option<Row>, Failure> {
        Ok(self.rows(sql, values).await?.pop())
    }

    /// How many connections are open, and how many of those are idle.
    pub fn usage(&self) -> (usize, usize) {
        let status = self.pool.status();
        (status.size, status.available)
    }
}

/// The value whose JSON a column holds.
pub fn json<T: DeserializeOwned>(row: &Row, column: &str) -> Result<T, Failure> {
    Ok(serde_json::from_str(row.try_get(column)?)?)
}

/// A column of `bigint` that is never negative.
pub fn number(row: &Row, column: &str) -> Result<u64, Failure> {
    Ok(row.try_get::<_, i64>(column)?.unsigned_abs())
}

pub fn bigint(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

/// Copies that start together take turns. Returns the witness's seed.
async fn migrate(connection: &mut Object) -> anyhow::Result<Digest> {
    let tx = connection.transaction().await?;
    tx.execute("SELECT pg_advisory_xact_lock($1)", &[&MIGRATION_LOCK]).await?;
    tx.batch_execute(
        "SET LOCAL client_min_messages = warning;
         CREATE TABLE IF NOT EXISTS migrations (number bigint PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())",
    )
    .await?;
    let had: i64 = tx.query_one("SELECT count(*) FROM migrations", &[]).await?.try_get(0)?;
    ensure!(
        had <= bigint(HUB_MIGRATIONS.len() as u64),
        "a later approvald has upgraded this database, so install that version"
    );
    for (number, sql) in (1_i64..).zip(HUB_MIGRATIONS).filter(|(number, _)| *number > had) {
        tx.batch_execute(sql).await?;
        tx.execute("INSERT INTO migrations (number) VALUES ($1)", &[&number]).await?;
    }
    let fresh = approvald_log::random()?.to_string();
    tx.execute("INSERT INTO witness (seed) VALUES ($1) ON CONFLICT DO NOTHING", &[&fresh]).await?;
    let seed: String = tx.query_one("SELECT seed FROM witness", &[]).await?.try_get(0)?;
    tx.commit().await?;
    seed.parse().map_err(anyhow::Error::msg)
}
