//! Signing in: a credential that goes to its own service, and is never shown, is not given away.

use approvald_schema::effect::Hazard::Secret;

use super::network::{host_of, is_local};
use crate::read::args::{Args, is_any};
use crate::read::holes::is_known;
use crate::read::run::{Credential, Run, Source};

pub const GITHUB: &str =
    "github.com|api.github.com|uploads.github.com|*.pkg.github.com|ghcr.io|raw.githubusercontent.com";
pub const AWS_REGISTRIES: &str =
    "*.dkr.ecr.*.amazonaws.com|*.dkr.ecr.*.amazonaws.com.cn|public.ecr.aws|*.d.codeartifact.*.amazonaws.com";
pub const GOOGLE_CLOUD: &str = "*.googleapis.com|gcr.io|*.gcr.io|*.pkg.dev";
/// An identity token is made to be shown to one's own services there.
pub const GOOGLE_RUN: &str = "*.run.app|*.cloudfunctions.net";
pub const AZURE: &str = "management.azure.com|dev.azure.com|graph.microsoft.com|*.vault.azure.net|*.azurecr.io";
pub const HEROKU: &str = "*.heroku.com";
pub const FLY: &str = "api.fly.io|registry.fly.io|api.machines.dev";

/// Words in the names of well-known credentials, each with what the names of its service's hosts hold.
const ISSUERS: [(&str, &str); 10] = [
    ("GH", "*github*|ghcr.io"),
    ("GITHUB", "*github*|ghcr.io"),
    ("AWS", "*.amazonaws.com*"),
    ("HF", "*huggingface*|hf.co"),
    ("GEMINI", "*.googleapis.com"),
    ("GOOGLE", "*.googleapis.com"),
    ("OPENAI", "*openai*"),
    ("ANTHROPIC", "*anthropic*"),
    ("STRIPE", "*stripe*"),
    ("SLACK", "*slack*"),
];

/// `header` signs in to each of the `urls`.
pub fn present(run: &mut Run, header: &str, urls: &[&str]) {
    for name in run.secret_variables(header) {
        // Nothing says whose an inherited `API_TOKEN` is.
        let has_a_home = !run.shell.dotenvs.is_empty() || words(&name).any(|word| issuer(word).is_some());
        let is_stranger = |url: &&&str| is_known(host_of(url)) && !is_local(url) && !is_named_by(&name, host_of(url));
        if let Some(url) = urls.iter().filter(|_| has_a_home).find(is_stranger) {
            run.act(
                Secret,
                format!("sends the credential in {name} to {}, which may not be its service", host_of(url)),
            );
        }
    }
    let is_for_all = |credential: &Credential| urls.iter().all(|url| is_for(run, credential, url));
    if !urls.is_empty() && run.credentials(header).iter().all(|credential| is_for_all(credential)) {
        run.keep_secrets_in(header);
    }
}

/// `docker login HOST` and its kin, with the password in an option or on the input.
pub fn registry(run: &mut Run, _: &Args) {
    run.opaque();
    let args = Args::parse("-u|--username= -p|--password=", run.arguments());
    let hosts: Vec<&str> = args.operands.iter().copied().skip_while(|word| *word != "login").skip(1).collect();
    present(run, &(run.stdin() + &args.values("-p|--password").concat()), &hosts);
}

/// The credentials that stand before a host's name in these words, as in `https://x:TOKEN@host/`.
pub fn in_urls(run: &mut Run, words: &[&str]) {
    for url in words.iter().filter(|word| !is_known(word)) {
        if let Some((user, _)) = url.strip_prefix("https://").and_then(|rest| rest.split('/').next()?.rsplit_once('@'))
        {
            present(run, user, &[url]);
        }
    }
}

fn is_for(run: &Run, credential: &Credential, url: &str) -> bool {
    let host = host_of(url);
    match (&credential.source, &credential.picked_by) {
        (Source::Tool { hosts, .. }, _) => {
            // An account's number or a region may be computed. The domain may not.
            !url.starts_with("http://") && is_any(hosts, &run.show(host).to_lowercase())
        }
        (Source::Dotenv(_), Some(name)) => is_local(url) || (is_known(host) && is_named_by(name, host)),
        (Source::Dotenv(_), None) => false,
    }
}

/// Whether the credential's name says that it is for this host, as `LINEAR_API_KEY` does of `api.linear.app`.
fn is_named_by(name: &str, host: &str) -> bool {
    let host = host.to_lowercase();
    match words(name).find_map(issuer) {
        Some(hosts) => is_any(hosts, &host),
        None => {
            let service = words(name).find(|word| word.len() > 2 && !is_any("NEXT|PUBLIC|VITE|REACT|APP", word));
            service.is_some_and(|service| host.contains(&service.to_lowercase()))
        }
    }
}

fn issuer(word: &str) -> Option<&'static str> {
    ISSUERS.iter().find(|(name, _)| *name == word).map(|(_, hosts)| *hosts)
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|next: char| !next.is_ascii_alphanumeric())
}
