//! The command lines of GitHub and GitLab.

use approvald_schema::effect::Hazard::{Destroy, GitWrite, Publish, RemoteWrite, Secret, System};

use super::logins;
use super::table::Does::{Code, Fetches, Inert, Opaque, Token};
use super::table::{Program, act, on, program};
use crate::read::args::{Args, is_any};
use crate::read::holes::{Hole, brief};
use crate::read::run::Run;

pub const PROGRAMS: &[Program] = &[program("gh glab tea", Opaque)
    .options(
        "-R|--repo= -X|--method= -H|--header= -f|--raw-field= -F|--field= --body-file=< --input=< -q|--jq= -b|--body= \
         --title= --json= --notes= -D|--dir=/",
    )
    .rules(&[
        on("api --help", Inert),
        on("api", Code(api)),
        on("search|status|browse", Fetches),
        on("repo deploy-key list", Fetches),
        on("* list|ls|view|diff|checks|status|watch|get !--show-token|-t", Fetches),
        act("pr|mr|pulls merge|accept !--disable-auto", Publish, "merges the pull request {}"),
        act("pr|mr close -d|--delete-branch", Destroy, "closes the pull request and deletes its branch {}"),
        act("pr|mr checkout|co", GitWrite, "checks out a pull request"),
        act("release create|upload|edit", Publish, "publishes the release {}"),
        act(
            "secret|variable set|delete|remove|update",
            Publish,
            "changes a secret or variable that the repository's CI uses: {}",
        ),
        act("repo create|new --public|--push", Publish, "publishes a new repository: {}"),
        act(
            "repo edit|rename|archive|unarchive|transfer|deploy-key",
            Publish,
            "changes the repository's settings or visibility",
        ),
        act("repo sync --force", Destroy, "overwrites a branch with its upstream"),
        act("workflow run|enable|disable", Publish, "starts or switches a workflow, which may deploy: {}"),
        act("gist|snippet create|new", Publish, "publishes {} outside the repository"),
        on("auth token", Token("prints the account's access token", logins::GITHUB)),
        act("auth status -t|--show-token", Secret, "prints the account's access token"),
        act("auth login|logout|refresh|switch|setup-git", System, "changes which account is signed in, or its rights"),
        act("ssh-key|gpg-key add", System, "adds a key to the account"),
        on("cache delete", Inert),
        act("* delete|delete-asset", Destroy, "deletes something on the forge for good: {}"),
        on("* download", Code(|run, _| run.write_into("."))),
        act(
            "* create|new|comment|note|edit|update|review|approve|close|reopen|ready|rerun|cancel|fork|sync",
            RemoteWrite,
            "changes a pull request, issue or run",
        ),
    ])
    .stops(
        "gh pr merge 1 --auto ;; gh -R acme/shop release delete v1 ;; gh api -X DELETE \
         repos/acme/shop/git/refs/heads/x ;; gh api --method PUT repos/acme/shop/pulls/1/merge ;; gh api \
         repos/acme/shop/releases -f tag_name=v2 ;; gh api graphql -f query='mutation { mergePullRequest(input: {}) \
         }' ;; gh auth status -t ;; gh gist create .env ;; gh workflow run deploy.yml ;; glab mr merge 3 ;; gh pr \
         create --body-file .env",
    )
    .passes(
        "gh pr create -t 'merge it' --body 'gh repo delete' ;; gh pr view 1 ;; gh release list ;; gh secret list ;; \
         gh api repos/acme/shop/pulls/1/comments -f body=hi ;; gh api repos/acme/shop/releases ;; gh auth status ;; \
         gh pr merge --help ;; gh run rerun 1",
    ),
    program("hub", Code(|run, _| run.exec(&[&["git".to_owned()], run.arguments()].concat())))
        .rules(&[on("api|pr|release|gist", Code(|run, _| run.exec(&[&["gh".to_owned()], run.arguments()].concat())))])
        .stops("hub push origin main ;; hub release create v1")
        .passes("hub pr list"),
    ];

fn api(run: &mut Run, args: &Args) {
    let fields = args.values("-f|--raw-field|-F|--field");
    for (_, file) in args.values("-F|--field").iter().filter_map(|field| field.split_once("=@")) {
        run.read(file);
    }
    let implied = if fields.is_empty() && !args.has("--input") { "GET" } else { "POST" };
    let method = args.value("-X|--method").unwrap_or(implied).to_uppercase();
    api_call(run, &method, args.first().unwrap_or_default(), &fields.join(" "));
    run.print_hole(Hole::Fetched);
}

pub fn api_call(run: &mut Run, method: &str, path: &str, sent: &str) {
    const WEIGHTY: &str = "*/merge|*/merges|*/releases*|*/protection*|*/rulesets*|*/secrets/*|*/variables*|*/\
                           collaborators/*|*/hooks*|*/keys|*/dispatches|*/git/refs*|*/contents/*|*/deployments*|*/\
                           transfer|*/environments/*|*/actions/permissions*|*/memberships/*|gists|*/gists|\
                           */protected_branches*";
    let shown = brief(&run.show(path));
    let is_repository =
        path.split("repos/").nth(1).is_some_and(|rest| rest.trim_end_matches('/').matches('/').count() == 1);
    if path.ends_with("graphql") {
        let is_weighty = |name: &&str| sent.contains(name);
        if sent.contains("mutation") {
            let weighty = [
                "mergePullRequest",
                "AutoMerge",
                "mergeBranch",
                "deleteRe",
                "deleteIssue(",
                "updateRef",
                "updateRepository",
                "BranchProtection",
                "archiveRe",
            ];
            run.act(
                if weighty.iter().any(is_weighty) { Publish } else { RemoteWrite },
                "changes the repository through GraphQL",
            );
        }
    } else if method == "DELETE"
        && !is_any("*/labels/*|*/reactions/*|*/assignees|*/requested_reviewers|*/comments/*", path)
    {
        run.act(Destroy, format!("deletes {shown} on the forge"));
    } else if method != "GET" && !path.ends_with("/generate-notes") {
        run.act(
            if is_repository || is_any(WEIGHTY, path) { Publish } else { RemoteWrite },
            format!("changes {shown} on the forge"),
        );
    }
}
