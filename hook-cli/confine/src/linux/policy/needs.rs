//! The credentials and sockets that the programs named in a command need, and that its ticket therefore opens.

use std::path::{Path, PathBuf};

use approvald_classifier::Machine;
use approvald_classifier::paths::resolve;
use approvald_core::confinement::Ticket;
use approvald_schema::confinement::Access;

use super::git;

/// What a family of programs needs. Paths start in the home, at the root, or with a variable that holds one.
struct Needs {
    programs: &'static str,
    reads: &'static str,
    writes: &'static str,
    connects: &'static str,
}

const fn reading(programs: &'static str, reads: &'static str) -> Needs {
    Needs { programs, reads, writes: "", connects: "" }
}

/// `git-remote` and `git-sign` stand for git when it talks to a remote, and when it is set up to sign.
const NEEDS: &[Needs] = &[
    Needs {
        programs: "ssh scp sftp rsync ssh-add git-remote git-lfs gh glab ansible ansible-playbook",
        reads: ".ssh",
        writes: ".ssh/known_hosts",
        connects: "$SSH_AUTH_SOCK .ssh .1password/agent.sock",
    },
    Needs {
        programs: "git-remote git-lfs gh glab",
        reads: ".git-credentials .config/git/credentials .netrc .config/gh .config/glab-cli",
        writes: ".git-credentials .config/git/credentials .local/state/gh",
        // The desktop's keyring answers on the session's bus.
        connects: ".cache/git/credential .git-credential-cache $XDG_RUNTIME_DIR/bus",
    },
    Needs {
        programs: "git-sign gpg",
        reads: ".gnupg .ssh",
        writes: ".gnupg $XDG_RUNTIME_DIR/gnupg",
        connects: ".gnupg $XDG_RUNTIME_DIR/gnupg $SSH_AUTH_SOCK .1password/agent.sock",
    },
    reading("npm npx pnpm pnpx yarn bun bunx corepack deno", ".npmrc"),
    reading("pip pip3 pipx uv uvx poetry pdm go curl wget", ".netrc"),
    reading("twine poetry uv", ".pypirc"),
    reading("cargo", ".cargo/credentials .cargo/credentials.toml"),
    reading("mvn mvnw", ".m2/settings.xml"),
    reading("gradle gradlew", ".gradle/gradle.properties .m2/settings.xml"),
    reading("gem bundle", ".gem/credentials"),
    reading("composer", ".composer/auth.json"),
    reading("psql pg_dump pg_restore createdb dropdb", ".pgpass"),
    reading("mysql mysqldump mariadb", ".my.cnf"),
    reading("terraform tofu", ".terraformrc .terraform.d/credentials.tfrc.json"),
    reading("vault", ".vault-token"),
    reading("sops", ".config/sops/age"),
    reading("dbt", ".dbt/profiles.yml"),
    reading("hf huggingface-cli", ".cache/huggingface/token"),
    Needs {
        programs: "aws terraform tofu cdk sam kubectl helm",
        reads: ".aws",
        writes: ".aws/cli/cache .aws/sso/cache",
        connects: "",
    },
    Needs {
        programs: "gcloud gsutil bq terraform tofu kubectl helm",
        reads: ".config/gcloud",
        writes: ".config/gcloud",
        connects: "",
    },
    Needs { programs: "az terraform tofu", reads: ".azure", writes: ".azure", connects: "" },
    Needs { programs: "kubectl helm", reads: ".kube/config", writes: ".kube/cache", connects: "" },
    Needs { programs: "fly flyctl", reads: ".fly/config.yml", writes: ".fly/config.yml", connects: "" },
    Needs { programs: "wrangler", reads: ".wrangler/config", writes: ".wrangler", connects: "" },
    Needs {
        programs: "docker docker-compose podman",
        reads: ".docker/config.json .config/containers/auth.json",
        writes: ".docker/buildx .docker/.token_seed",
        connects: "/run/docker.sock $DOCKER_HOST $XDG_RUNTIME_DIR/docker.sock $XDG_RUNTIME_DIR/podman .docker/desktop .docker/run",
    },
];

/// With symlinks resolved.
pub fn of(ticket: &Ticket, machine: &dyn Machine, repository: Option<&Path>) -> Vec<(Access, PathBuf)> {
    let programs = programs(ticket, machine.home(), repository);
    let wanted = NEEDS.iter().filter(|needs| needs.programs.split(' ').any(|name| programs.contains(&name)));
    let lists = wanted.flat_map(|needs| {
        [(Access::Read, needs.reads), (Access::Write, needs.writes), (Access::Connect, needs.connects)]
    });
    let places = lists.flat_map(|(access, places)| places.split_whitespace().map(move |place| (access, place)));
    places.filter_map(|(access, place)| Some((access, resolve(machine, &located(place, machine.home())?)))).collect()
}

fn located(place: &str, home: &Path) -> Option<PathBuf> {
    let Some(variable) = place.strip_prefix('$') else { return Some(home.join(place)) };
    let (name, rest) = variable.split_once('/').unwrap_or((variable, ""));
    let value = std::env::var(name).ok()?;
    Some(Path::new(value.strip_prefix("unix://").unwrap_or(&value)).join(rest)).filter(|path| path.is_absolute())
}

/// The names under which [`NEEDS`] knows the ticket's programs.
fn programs<'a>(ticket: &'a Ticket, home: &Path, repository: Option<&Path>) -> Vec<&'a str> {
    let mut names = Vec::new();
    for words in &ticket.programs {
        let program = words.first().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
        match words.as_slice() {
            [_, flag, module, ..] if program.starts_with("python") && flag == "-m" => names.push(module.as_str()),
            _ if program == "git" => names.extend(git::needs(words, home, repository)),
            _ => names.push(program),
        }
    }
    names
}
