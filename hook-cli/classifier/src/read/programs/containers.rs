//! Containers, clusters and virtual machines.

use std::path::PathBuf;

use approvald_schema::effect::Hazard::{Destroy, KillByName, Privilege, Publish, Secret};

use approvald_schema::effect::Writing::Overwrite;

use super::table::Does::{Code, Inert, Opaque};
use super::table::{Program, act, on, program};
use crate::read::args::Args;
use crate::read::holes::is_known;
use crate::read::run::Run;

const CHANGES_CLUSTER: &str = "changes what runs in a Kubernetes cluster: {}";

pub const PROGRAMS: &[Program] = &[
    program("docker podman nerdctl buildah finch", Opaque)
        .options(
            "-H|--host= --context= --config= --file= --project-name= --profile= --env-file= --project-directory= \
             --filter= --format= --tag= -o|--output=",
        )
        .rules(&[
            on("login", Code(super::logins::registry)),
            on("rm|stop|kill|restart|rmi --help", Inert),
            on("container|compose rm|down|stop|kill|restart --help|--dry-run", Inert),
            on("run|exec|create", Code(container)),
            on("container|compose run|exec", Code(container)),
            on("ps|images|logs|inspect|version|info|stats|top|port|history|search", Inert),
            on("* ls|list|ps|logs|inspect|config|df", Inert),
            act("compose down|rm -v|--volumes", Destroy, "deletes the project's volumes, and the data in them"),
            act("volume rm|remove|prune", Destroy, "deletes volumes, and the data in them: {}"),
            act("system prune|reset", Destroy, "deletes all stopped containers, and whatever else is unused"),
            act("container prune", Destroy, "deletes all stopped containers"),
            act("image prune -a|--all", Destroy, "deletes every image that is not in use"),
            act("stack|service|secret|machine|node rm|remove|reset", Destroy, "removes {} from the swarm or host"),
            act("swarm leave", Destroy, "takes this machine out of its swarm"),
            on("rm|stop|kill|restart|rmi", Code(remove)),
            on("container|pod rm|remove|stop|kill", Code(remove)),
            on("compose down|stop|kill|restart", Code(remove)),
            act("push", Publish, "pushes the image {} to a registry"),
            act("image|compose|manifest push", Publish, "pushes images to a registry: {}"),
            act("buildx imagetools create", Publish, "changes images in a registry"),
            act(
                "?build|bake -o|--output=*type=registry*|*push=true*",
                Publish,
                "builds an image and pushes it to a registry",
            ),
            act("?build|bake --push", Publish, "builds an image and pushes it to a registry"),
            act("stack|service deploy|update|scale", Publish, "deploys {} to a swarm"),
            on("cp", Code(copy)),
        ])
        .stops(
            "docker compose -f a.yml down -v ;; docker volume prune -f ;; docker rm -f db ;; docker kill $(docker ps \
             -q) ;; docker buildx build --push . ;; docker run --rm -v ~/Documents:/d alpine rm -rf /d ;; docker run \
             --privileged alpine ;; docker run -v /:/host alpine ;; docker compose exec -T db psql -c 'drop table a' \
             ;; docker exec app rm -rf /data ;; docker cp ~/.aws app:/x ;; docker run -v ~/.ssh:/k alpine",
        )
        .passes(
            "docker compose down ;; docker run --rm alpine rm -rf / ;; docker run --rm -v \"$PWD\":/w -w /w node rm \
             -rf dist ;; docker exec db psql -c 'select 1' ;; docker build -t shop . ;; docker stop web ;; docker run \
             -d --name t redis; docker rm -f t ;; docker volume ls ;; docker run ubuntu sh -c 'apt-get install -y git'",
        ),
    program(
        "docker-compose podman-compose",
        Code(|run, _| run.exec(&[&["docker".to_owned(), "compose".to_owned()], run.arguments()].concat())),
    )
    .stops("docker-compose down --volumes")
    .passes("docker-compose up -d"),
    program("sail", Code(super::unlisted::wraps))
        .rules(&[act("down -v|--volumes", Destroy, "deletes the project's volumes, and the data in them")])
        .stops("vendor/bin/sail down -v ;; sail artisan migrate:fresh")
        .passes("sail up -d"),
    program("skopeo crane oras", Inert)
        .rules(&[
            on("?login", Code(super::logins::registry)),
            act("push|delete|copy|cp|tag", Publish, "changes images in a registry"),
        ])
        .stops("crane delete r.example/a")
        .passes("crane ls r.example/a"),
    program("kubectl oc k kubecolor", Inert)
        .options(
            "-n|--namespace= --context= --cluster= --kubeconfig= -o|--output= -l|--selector= -c|--container= \
             -f|--filename= -p=",
        )
        .rules(&[
            on("get -o|--output=jsonpath={.metadata.name}|jsonpath={.items???.metadata.name}", Inert),
            act(
                "get secret|secrets|secret/*|secrets/*|secret,*|*,secret* -o|--output=yaml|json*|go-template*|custom*",
                Secret,
                "prints the values of Kubernetes secrets",
            ),
            act("get secret|secrets|secret/*|secrets/* --template", Secret, "prints the values of Kubernetes secrets"),
            act("config view --raw|--flatten", Secret, "prints the cluster's credentials"),
            act("create token", Secret, "prints a token for the cluster"),
            on("exec|rsh", Code(pod)),
            on("rollout status|history", Inert),
            on("cp", Code(copy)),
            act("view-secret", Secret, "prints the values of Kubernetes secrets"),
            act("debug node/*", Privilege, "starts a container that has root's power over a node"),
            on("config", Opaque),
            act("delete", Destroy, "deletes from a Kubernetes cluster: {}"),
            act("argo rollouts promote|abort|undo|restart", Publish, CHANGES_CLUSTER),
            act("drain|cordon|taint", Destroy, "takes nodes of a Kubernetes cluster out of service: {}"),
            act(
                "apply|create|replace|patch|edit|scale|set|rollout|run|expose|autoscale|label|annotate",
                Publish,
                CHANGES_CLUSTER,
            ),
        ])
        .stops(
            "kubectl delete ns prod ;; kubectl apply -f k8s/ ;; kubectl scale deploy/web --replicas=0 ;; kubectl get \
             secret db -ojsonpath='{.data}' ;; kubectl exec db-0 -- psql -c 'drop table a' ;; kubectl drain n1 ;; \
             kubectl delete pod a --dry-run=none",
        )
        .passes(
            "kubectl -n delete get pods ;; kubectl get secrets ;; kubectl apply --dry-run=client -f a.yml ;; kubectl \
             rollout status deploy/web ;; kubectl exec web -- ls ;; kubectl auth can-i delete pods",
        ),
    program("helm helmfile", Opaque)
        .options("-n|--namespace= --kube-context= -f|--values= --set= -e=")
        .rules(&[
            on("registry login", Code(super::logins::registry)),
            act("uninstall|delete|del|un|destroy", Destroy, "removes the Helm release {}"),
            act("install|upgrade|rollback|apply|sync", Publish, CHANGES_CLUSTER),
            act("push", Publish, "publishes the chart"),
            on("list|ls|status|history|get|show|search|template|lint|diff", Inert),
        ])
        .stops("helm -n prod upgrade --install shop . ;; helmfile destroy")
        .passes("helm template . ;; helm upgrade shop . --dry-run ;; helm repo add a https://x.example"),
    program("argocd flux istioctl velero skaffold eksctl kops kubeadm nomad talosctl kapp tk kn", Opaque)
        .rules(&[
            on("get|list|diff|logs|status", Inert),
            act("?delete|uninstall|reset|purge|stop", Destroy, "removes something from a cluster"),
            act(
                "?sync|apply|install|bootstrap|rollback|deploy|run|create|upgrade|suspend",
                Publish,
                "changes what runs in a cluster",
            ),
        ])
        .stops("argocd app delete shop ;; eksctl delete cluster -n prod ;; skaffold run")
        .passes("argocd app list"),
    program("minikube kind k3d vagrant multipass colima limactl virsh vboxmanage lxc incus", Opaque)
        .options("-c|--command=")
        .rules(&[
            on("ssh|exec|shell", Code(super::cloud::remote_command)),
            on("kubectl", Code(super::unlisted::wraps)),
            act("?delete|destroy|undefine|unregistervm|purge", Destroy, "destroys a local cluster or virtual machine"),
        ])
        .stops("vagrant destroy -f ;; minikube delete")
        .passes("kind create cluster"),
];

fn container(run: &mut Run, _: &Args) {
    const OPTIONS: &str = "-e|--env= -v|--volume= --mount= -w|--workdir= -u|--user= -p|--publish= --name= \
                           --network|--net= --entrypoint= --env-file= --platform= -l|--label= -m|--memory= --cpus= \
                           -h|--hostname= --add-host= --cap-add= --device= --pid= --restart= --pull= --gpus= \
                           --shm-size= --tmpfs= --ulimit= --security-opt= --link= --volumes-from= -f|--file= \
                           --project-name= --profile= -H|--host= --context= --index=";
    let is_two_words = run.arguments().iter().any(|word| word == "compose" || word == "container");
    let args = Args::parse_until(OPTIONS, run.arguments(), 1 + usize::from(is_two_words));
    let Some([verb, name, command @ ..]) = args.operands.get(usize::from(is_two_words)..) else { return };
    let is_new = *verb != "exec";
    let (mounts, has_volume) = mounts(run, &args);
    let is_host = |(_, here): &(PathBuf, PathBuf)| here.parent().is_none() || here.ends_with("docker.sock");
    let is_admin = args.values("--cap-add").iter().any(|name| name.ends_with("SYS_ADMIN") || *name == "ALL");
    if args.has("--privileged") || is_admin || args.value("--pid") == Some("host") || mounts.iter().any(is_host) {
        run.act(Privilege, "starts a container that has root's power over this machine");
    }
    let shared: Vec<String> = mounts.iter().map(|(_, here)| here.to_string_lossy().into_owned()).collect();
    run.opaque_with(&shared);
    run.go_elsewhere(format!("the container {}", run.show(name)), is_new && !has_volume, mounts);
    args.value("-w|--workdir").into_iter().for_each(|dir| run.change_dir(dir));
    run.exec(&[args.value("--entrypoint").as_slice(), command].concat());
}

/// The folders that are shared, each as it is there and here, and whether a named volume is mounted too.
fn mounts(run: &Run, args: &Args) -> (Vec<(PathBuf, PathBuf)>, bool) {
    let short = args
        .values("-v|--volume")
        .into_iter()
        .filter_map(|spec| spec.split_once(':'))
        .map(|(here, rest)| (here, rest.split(':').next().unwrap_or(rest)));
    let long = args.values("--mount").into_iter().filter_map(|spec| {
        let field = |names: &[&str]| {
            spec.split(',')
                .filter_map(|field| field.split_once('='))
                .find(|(name, _)| names.contains(name))
                .map(|pair| pair.1)
        };
        field(&["source", "src"]).zip(field(&["target", "dst", "destination"]))
    });
    let (binds, volumes): (Vec<_>, Vec<_>) = short.chain(long).partition(|(here, _)| here.starts_with(['/', '.']));
    let binds = binds.into_iter().filter_map(|(here, there)| Some((PathBuf::from(there), run.locate(here)?)));
    (binds.collect(), !volumes.is_empty())
}

/// Stopping a container here is routine. Deleting one is not, unless the command itself made it.
fn remove(run: &mut Run, args: &Args) {
    let deletes = run.arguments().iter().any(|word| word == "rm" || word == "remove");
    let is_own = |name: &&str| {
        let names_it = |words: &[String]| words[0] == "--name" && words[1] == *name;
        run.shell.parts.iter().rev().take(64).any(|part| part.words.windows(2).any(names_it))
    };
    let listing = run.listing(&args.operands);
    if args.has("-a|--all") || !args.operands.iter().all(|name| is_known(name)) {
        run.act(KillByName, "stops or deletes every container or image that a listing finds");
    } else if deletes && !args.operands.iter().all(is_own) {
        run.act(Destroy, format!("deletes the container {listing}, and the data in it"));
    } else if run.world.elsewhere.is_some() || args.has("-H|--host|--context") {
        run.act(Destroy, format!("stops or removes containers {listing}").trim_end());
    }
}

fn copy(run: &mut Run, args: &Args) {
    match args.operands.as_slice() {
        [source, target] if target.contains(':') => run.read_tree(source),
        [_, target] if run.is_dir(target) => run.write_into(target),
        [_, target] => run.write(target, Overwrite),
        _ => {}
    }
}

fn pod(run: &mut Run, args: &Args) {
    let name = run.show(args.first().unwrap_or_default());
    run.go_elsewhere(format!("the pod {name}"), false, Vec::new());
    run.exec(args.from(args.dashes.unwrap_or(1)));
}
