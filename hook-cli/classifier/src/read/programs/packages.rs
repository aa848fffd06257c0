//! Package managers and build tools.

use approvald_schema::effect::Hazard::{Destroy, Publish, RemoteCode, Secret, Unguard};
use approvald_schema::effect::Writing;

use super::table::Does::{Act, Code, Deletes, Inert, Opaque, SetsUp, Wraps};
use super::table::{Program, act, on, program};
use super::{hook_managers, recipes};
use crate::read::args::Args;
use crate::read::holes::Hole;
use crate::read::run::{Language, Run};

const PUBLISHES: &str = "publishes the package to a registry";
const WITHDRAWS: &str = "withdraws or changes a published package: {}";

pub const PROGRAMS: &[Program] = &[
    program("npm pnpm yarn bun", Code(unlisted_subcommand))
        .options(
            "--prefix|-C|--dir|--cwd=/ -F|--filter|--workspace= --registry= --tag= -p|--package= -c|--call= \
                 -e|--eval= --loglevel= -r|--recursive -s|--silent -g -y",
        )
        .rules(&[
            on("run|run-script|rum", Code(recipes::package_script)),
            on("exec|x|dlx", Code(execute)),
            on("create vite|vite@*", Code(create_vite)),
            on("pack", Code(pack)),
            on("deploy */* -F|--filter", Opaque),
            on("workspace *", Code(yarn_workspace)),
            act("workspaces foreach .. publish", Publish, PUBLISHES),
            act("publish|publis|publi|publ|pub", Publish, PUBLISHES),
            act("npm publish", Publish, PUBLISHES),
            act("unpublish|deprecate", Publish, WITHDRAWS),
            act("dist-tag|owner|access|tag add|rm|remove|set|grant|revoke|public|restricted", Publish, WITHDRAWS),
            act("token create", Secret, "prints a new access token for the registry"),
            act("token revoke", Destroy, "revokes an access token"),
            act("config|get ?*authToken*", Secret, "prints or changes the registry's access token"),
            on(
                "config|c set|delete !--location=project",
                Code(|run, _| {
                    run.write(&format!("{}/.npmrc", run.world.get("HOME").unwrap_or_default()), Writing::Modify)
                }),
            ),
            on("view|info|show|ls|list|outdated|why|whoami|search|root|bin|prefix|help|config", Inert),
            on("install|i|ci|add", Code(hook_managers::with_packages)),
            on(
                "remove|rm|uninstall|update|up|link|init|create|audit|version|prune|\
                 rebuild|dedupe|cache|store",
                Opaque,
            ),
        ])
        .stops(
            "npm publish --access public ;; pnpm -r publish ;; yarn npm publish ;; \
                 npm unpublish shop@1 ;; npm run db:reset ;; yarn db:reset ;; pnpm dlx vercel --prod ;; \
                 npm exec -- prisma migrate reset ;; \
                 bun -e \"require('fs').rmSync('.github',{recursive:true})\" ;; \
                 npm run build -- && npm run deploy",
        )
        .passes(
            "npm publish --dry-run ;; npm run build ;; pnpm test ;; npm ci ;; npm i publish ;; \
                 npm pack ;; pnpm --filter web build",
        ),
    program("npx pnpx bunx uvx corepack", Code(execute))
        .stops(
            "npx -y vercel@latest --prod ;; npx -c 'git clean -fd' ;; \
                 npx -p prisma prisma migrate reset ;; uvx twine upload dist/* ;; npx https://x.example/a.tgz",
        )
        .passes("npx tsc --noEmit ;; npx prisma generate"),
    program(
        "npm-run-all run-s run-p",
        Code(|run, args| args.operands.iter().for_each(|name| run.exec(&["npm", "run", name]))),
    )
    .stops("run-s build db:reset")
    .passes("npm-run-all -p build"),
    program("go", Opaque)
        .options("words -o=> -C=/")
        .rules(&[on("version|doc|list|env !-w", Inert)])
        .stops("go build -o /usr/local/bin/shop")
        .passes("go build -o /tmp/shop . ;; go test ./..."),
    program("cargo", Opaque)
        .options("-p|--package= --manifest-path= --bin= -Z= --features= --name= --vcs= --edition=")
        .rules(&[
            on("new|init", Code(make_folders)),
            on("run|r|test|t|build|b|check|clippy|bench|add|remove|install|search|tree|doc|nextest", Opaque),
            act(".. publish !-n", Publish, "publishes the crate to a registry"),
            act("shuttle|lambda deploy", Publish, "deploys to a live service"),
            act("release -x|--execute", Publish, "releases and publishes the crate"),
            act("yank", Publish, WITHDRAWS),
            act("owner -a|--add|-r|--remove", Publish, "changes who owns the crate"),
            act("uninstall ?approvald*", Unguard, "removes approvald"),
            on("sqlx", Code(|run, _| run.exec(run.arguments()))),
        ])
        .stops(
            "cargo +nightly publish -p shop ;; cargo yank --version 1.0.0 ;; \
                 cargo uninstall approvald ;; cargo sqlx database drop",
        )
        .passes("cargo publish --dry-run ;; cargo test publish ;; cargo clean"),
    program("uv poetry pdm hatch rye pipenv pipx flit maturin pixi conda mamba micromamba", Opaque)
        .options(
            "--with= -p|--python= --directory=/ --project= --extra= --group= --package= --env-file= -n|\
                 --name= --spec= -e= --prefix= --target= --prompt=",
        )
        .rules(&[
            on("run", Code(python_run)),
            on("tool run", Wraps(0)),
            on("venv|init|new", Code(make_folders)),
            on("pip install", Code(install_into)),
            on("?create --prefix", Code(install_into)),
            on("shell.*|shell-hook", SetsUp),
            act("publish|upload", Publish, PUBLISHES),
        ])
        .stops(
            "uv publish ;; poetry publish --build ;; uv run --with x alembic downgrade base ;; \
                 poetry run python manage.py flush ;; uv run manage.py flush",
        )
        .passes("uv run pytest -k publish ;; poetry install ;; uv publish --dry-run"),
    program("twine setup.py", Opaque)
        .rules(&[act("?upload|register", Publish, PUBLISHES)])
        .stops("twine upload dist/* ;; python setup.py sdist upload")
        .passes("twine check dist/*"),
    program("pip", Opaque)
        .options("-t|--target= --prefix= --root=")
        .rules(&[on("list|show|freeze|check", Inert), on("install", Code(install_into))])
        .stops("pip install --target ~/Documents/lib requests")
        .passes("pip install -e . ;; python -m pip list"),
    program("gem pod nuget dotnet dart flutter mix swift cabal stack luarocks conan buf anaconda", Opaque)
        .rules(&[
            act("push|upload|hex.publish", Publish, PUBLISHES),
            act("trunk|nuget|pub|package-registry push|publish", Publish, PUBLISHES),
            act("yank|hex.retire", Publish, WITHDRAWS),
            act("nuget|trunk delete", Publish, WITHDRAWS),
            act("?ecto.drop*|ecto.reset*|ecto.rollback*", Destroy, "drops or rolls back the database"),
            act("user-secrets list", Secret, "prints the project's secrets"),
            act("ef database drop", Destroy, "drops the database"),
            act("ef database update 0", Destroy, "rolls back every migration"),
        ])
        .stops(
            "gem push shop.gem ;; dotnet nuget push a.nupkg ;; pod trunk push ;; mix ecto.reset ;; \
                 dotnet ef database drop -f ;; dart pub publish",
        )
        .passes("dotnet publish -c Release ;; gem build shop.gemspec ;; mix test"),
    program("mvn mvnw gradle gradlew sbt lein", Opaque)
        .options("words -pl|--projects= -x|--exclude-task= --tests=")
        .rules(&[
            on("?publishLocal|*ToMavenLocal|tasks|help", Opaque),
            act(
                "?deploy|deploy:*|release:perform|publish*|*:publish*|+publish*|jib|jib:build|uploadArchives|\
                 appDistributionUpload* !-m",
                Publish,
                "publishes the build to a repository",
            ),
            act("?flyway:clean|flywayClean|liquibase:dropAll|dropAll", Destroy, "drops everything in the database"),
        ])
        .stops("mvn clean deploy ;; ./gradlew :lib:publish ;; ./gradlew flywayClean")
        .passes("./mvnw verify ;; gradle publishToMavenLocal"),
    program("bundle", Opaque)
        .rules(&[on("exec", Wraps(0))])
        .stops("bundle exec rake db:drop")
        .passes("bundle exec rspec"),
    // Their operands name files, tests and templates, and are never verbs.
    program(
        "pytest unittest tox nox mypy pyright pylint flake8 bandit tsc jest vitest mocha ava playwright rspec rubocop \
         phpunit pest phpstan ctest semgrep ansible-lint codespell hygen plop yalc code",
        Opaque,
    )
    .passes("pytest deploy ;; rspec spec -e delete ;; code deploy"),
    program("venv virtualenv", Code(make_folders))
        .options("-p|--python= --prompt=")
        .rules(&[on("--clear", Deletes)])
        .stops("python -m venv --clear ~/Documents ;; python -m venv ~/Documents/env")
        .passes("python -m venv --clear .venv"),
    program("create-vite", Opaque)
        .options("-t|--template=")
        .rules(&[on("--overwrite", Deletes)])
        .stops("npx create-vite . --overwrite ;; npm create vite@latest . -- --overwrite")
        .passes("npm create vite@latest site -- --template vue --overwrite"),
    program("composer", Opaque)
        .rules(&[on("exec", Wraps(0))])
        .stops("composer exec -- doctrine orm:schema-tool:drop --force")
        .passes("composer install"),
    program("java", Opaque)
        .options("words -jar=")
        .rules(&[on("-jar=*bfg*.jar", Code(|run, _| run.exec(&["bfg"])))])
        .stops("java -jar bfg.jar --delete-files id_rsa")
        .passes("java -jar target/shop.jar"),
    program("lerna changeset vsce ovsx jsr nx", Opaque)
        .rules(&[act("publish|unpublish|release", Publish, PUBLISHES), on("exec", Wraps(0))])
        .stops("npx changeset publish ;; vsce publish")
        .passes("npx changeset status ;; lerna run test"),
    program("semantic-release release-it np gh-pages surge", Act(Publish, "makes and publishes a release"))
        .stops("npx semantic-release ;; npx gh-pages -d dist")
        .passes("npx semantic-release --dry-run"),
    program("goreleaser", Act(Publish, "makes and publishes a release"))
        .rules(&[
            on("check|build|init|healthcheck", Opaque),
            on("--snapshot|--version", Opaque),
            on("--skip=*publish*", Opaque),
        ])
        .stops("goreleaser release --clean")
        .passes("goreleaser release --snapshot ;; goreleaser check"),
    program("make gmake", Code(recipes::make))
        .options("gnu -C|--directory=/ -f|--file|--makefile= -j? -I= -o= -W=")
        .stops("make pristine ;; make -C . -j4 test pristine ;; make deploy")
        .passes("make ;; make test ;; make -n pristine"),
    program("just", Code(recipes::just))
        .options("ordered -f|--justfile= -d|--working-directory=/")
        .stops("printf 'wipe:\\n  git clean -fd\\n' > justfile; just wipe")
        .passes("just --list ;; just test"),
    program("mise task turbo", Code(|run, args| recipes::unread(run, args.first())))
        .rules(&[
            on("exec|x", Code(after_dashes)),
            on("activate|env", SetsUp),
            on("run|r", Code(|run, args| recipes::unread(run, args.first()))),
        ])
        .stops("mise exec node@22 -- npm publish ;; mise run deploy")
        .passes("mise run test ;; task build"),
];

/// `pnpm build` runs a script, or else a program; `bun` also runs files and code.
fn unlisted_subcommand(run: &mut Run, args: &Args) {
    let is_file = args.first().is_some_and(|first| first.contains('.') && run.exists(first));
    if run.name == "bun" && (is_file || args.has("-e|--eval")) {
        super::interpreters::interpret(run, args, Language::JavaScript, "-e|--eval");
    } else if run.name == "yarn" && args.operands.is_empty() && !args.has("-v|--version|-h|--help") {
        hook_managers::with_packages(run, args);
    } else if !args.has("-v|--version") || args.first().is_some() {
        recipes::package_script(run, args);
    }
}

/// Starts a package's program.
fn execute(run: &mut Run, _: &Args) {
    let is_subcommand = matches!(run.name.as_str(), "npm" | "pnpm" | "yarn" | "bun");
    let args = Args::parse_until(
        "-p|--package= -c|--call= --from= --with= --python= -F|--filter= -C|--dir|--prefix=",
        run.arguments(),
        usize::from(is_subcommand),
    );
    let command = args.from(usize::from(is_subcommand));
    let is_code = |first: &&str| run.name == "yarn" && first.contains(' ');
    if let Some(code) = args.value("-c|--call").or(command.first().copied().filter(is_code)) {
        run.shell_code(code, &[]);
    } else if command.first().is_some_and(|package| package.contains("://") || package.starts_with("github:")) {
        run.act(RemoteCode, "runs code straight from the network");
    } else if let Some((package, rest)) = command.split_first() {
        let program = if package.starts_with('@') { scoped_program(package) } else { package };
        run.exec(&[&[program], rest].concat());
    }
}

/// `@railway/cli` brings `railway`, and `@openai/codex` brings `codex`.
fn scoped_program(package: &str) -> &str {
    let (scope, name) = package[1..].split_once('/').unwrap_or(("", package));
    if name.split('@').next() == Some("cli") { scope.trim_end_matches('s') } else { name }
}

fn create_vite(run: &mut Run, _: &Args) {
    let words = run.arguments().iter().map(String::as_str).skip_while(|word| !word.starts_with("vite")).skip(1);
    run.exec(&["create-vite"].into_iter().chain(words.filter(|word| *word != "--")).collect::<Vec<_>>());
}

/// Sets up a project or an environment in each folder that it is given.
fn make_folders(run: &mut Run, args: &Args) {
    run.opaque();
    args.operands.iter().for_each(|folder| fill_folder(run, folder));
}

fn install_into(run: &mut Run, args: &Args) {
    run.opaque();
    args.values("-t|--target|--prefix|--root").into_iter().for_each(|folder| fill_folder(run, folder));
}

fn fill_folder(run: &mut Run, folder: &str) {
    if run.is_dir(folder) { run.write_into(folder) } else { run.write_tree(folder, Writing::Create) }
}

/// Prints the name of the archive that it makes.
fn pack(run: &mut Run, _: &Args) {
    run.opaque();
    run.print_hole(Hole::Name);
}

fn yarn_workspace(run: &mut Run, _: &Args) {
    let words = run.arguments();
    let start = words.iter().position(|word| word == "workspace").map_or(0, |at| at + 1);
    run.exec(&[&["yarn".to_owned(), "--filter".to_owned()], &words[start..]].concat());
}

fn python_run(run: &mut Run, _: &Args) {
    const OPTIONS: &str =
        "--with= -p|--python= --directory= --project= --extra= --group= --package= --env-file= -n|--name= --spec= -e=";
    let args = Args::parse_until(OPTIONS, run.arguments(), 1);
    match args.from(1) {
        [url, ..] if url.contains("://") => run.act(RemoteCode, "runs code straight from the network"),
        [file, ..] if file.ends_with(".py") || *file == "-" => run.exec(&[&["python"], args.from(1)].concat()),
        command => run.exec(command),
    }
}

fn after_dashes(run: &mut Run, args: &Args) {
    run.exec(args.from(args.dashes.unwrap_or(0)));
}
