//! Whether one host has the hook, and whether it works.

use std::time::Duration;

use approvald_core::hosts;
use approvald_core::settings::{self, Document, Entry, HOOK_PROGRAM, Kind, Layer, Scope, codex};
use approvald_schema::Time;
use approvald_schema::config::Span;
use approvald_schema::event::Host;

use super::{Patient, Report, SETUP, State, off_switches};
use crate::setup::hook::Hook;
use crate::setup::plan::{codex_config, text_in};
use crate::setup::probe::Probe;

/// The hook keeps this much of its timeout for its own answer.
const RESERVE: Duration = Duration::from_secs(5);

pub fn check(report: &mut Report, patient: &Patient, host: Host) {
    report.subject = host.name();
    let mut targets = [true, false].into_iter().filter_map(|managed| patient.places.target(host, managed));
    let recorded =
        |layer: &Layer| patient.installed.iter().flat_map(|all| &all.hosts).any(|one| one.file == layer.path);
    let mentions = |layer: &Layer| text_in(layer).contains(HOOK_PROGRAM);
    let fix = format!("run `approvald setup --host {}`", host.name());
    let Some(layer) = targets.clone().find(mentions).or_else(|| targets.find(recorded)) else {
        let dir = patient.places.user_dir(host).display();
        return report.fail("installed", format!("the hook is not in {dir}, so {host} runs unguarded"), fix);
    };
    let path = layer.path.display();
    let sound = if layer.kind == Kind::OpenCodePlugin {
        plugin(report, patient, &layer)
    } else {
        match Document::load(layer.kind, &layer.path) {
            Ok(document) => registration(report, patient, &layer, &document),
            Err(error) => {
                report.fail(
                    "installed",
                    format!("{host} cannot load {path}: {error}"),
                    format!("correct it, then {fix}"),
                );
                false
            }
        }
    };
    off_switches::check(report, patient, host, layer.scope == Scope::Managed);
    if sound {
        super::confinement::check_host(report, patient, host);
        canary(report, patient, &layer);
    } else {
        // A command that is not the one that setup wrote could be anything.
        report.note(State::Unchecked, "canary", "not sent, since the hook is not installed as it should be", SETUP);
    }
    last_fired(report, patient, host);
}

fn plugin(report: &mut Report, patient: &Patient, layer: &Layer) -> bool {
    let path = layer.path.display();
    report.ok_unless("installed", format!("{path} is this release's plugin"), |report| {
        match settings::read(&layer.path).ok().flatten() {
            Some(bytes) if bytes == patient.hook.in_layer(layer).opencode_plugin().as_bytes() => {}
            Some(_) => report.fail("installed", format!("{path} is not this release's plugin for this home"), SETUP),
            None => report.fail("installed", format!("{path} is missing, so OpenCode runs unguarded"), SETUP),
        }
    }) && report.ok_unless("current", patient.hook.program.display().to_string(), |report| binary(report, patient))
}

fn registration(report: &mut Report, patient: &Patient, layer: &Layer, document: &Document) -> bool {
    let (host, path) = (layer.kind.host(), layer.path.display());
    let mut entries = document.entries();
    entries.retain(|entry| entry.home().is_some_and(|dir| settings::same_file(dir, patient.home.dir())));
    let installed =
        report.ok_unless("installed", format!("in {path}, with none of the known errors that void it"), |report| {
            if entries.is_empty() {
                report.fail(
                    "installed",
                    format!("{path} holds no hook for this home, so {host} runs unguarded"),
                    SETUP,
                );
            } else if let Some(error) = document.schema_error() {
                report.fail(
                    "installed",
                    format!("in {path}, {error}, so {host} drops the file's hooks"),
                    format!("correct that, then {SETUP}"),
                );
            }
        });
    if !installed {
        return false;
    }
    let events = hosts::events(host);
    let detail = format!("{} events run {}", events.len(), patient.hook.program.display());
    let current = report.ok_unless("current", detail, |report| {
        let missing = events.iter().filter(|event| entries.iter().all(|entry| entry.event != event.name));
        let missing: Vec<&str> = missing.map(|event| event.name).collect();
        if !missing.is_empty() {
            report.fail("current", format!("the hook is not registered for {}", missing.join(", ")), SETUP);
        }
        if let Some((entry, flaw)) = entries.iter().find_map(|entry| Some((entry, entry.flaw()?))) {
            report.fail("current", format!("calls can get past the {} hook: {flaw}", entry.event), SETUP);
        }
        match entries.iter().find(|entry| !settings::same_file(entry.program(), &patient.hook.program)) {
            Some(entry) => {
                let (theirs, ours) = (entry.program().display(), patient.hook.program.display());
                report.fail("current", format!("the {} hook runs {theirs}, not {ours}", entry.event), SETUP);
            }
            None => binary(report, patient),
        }
    });
    if layer.kind == Kind::CodexHooks {
        trust(report, layer, &entries);
    }
    timeout(report, patient, &entries);
    current
}

fn binary(report: &mut Report, patient: &Patient) {
    if let Err(error) = Hook::check(&patient.hook.program) {
        report.fail("current", error.to_string(), Hook::REINSTALL);
    }
}

fn trust(report: &mut Report, layer: &Layer, entries: &[Entry]) {
    let config = codex_config(layer);
    let path = config.path.display();
    report.ok_unless("trusted", format!("{path} holds each hook's hash"), |report| {
        match Document::load(config.kind, &config.path) {
            Err(error) => report.fail(
                "trusted",
                format!("Codex cannot load {path}: {error}"),
                format!("correct it, then {SETUP}"),
            ),
            Ok(config) => {
                let distrusted =
                    entries.iter().find_map(|entry| Some((entry, codex::distrust(&config, &layer.path, entry)?)));
                if let Some((entry, why)) = distrusted {
                    report.fail("trusted", format!("Codex skips the {} hook: {why}", entry.event), SETUP);
                }
            }
        }
    });
}

fn timeout(report: &mut Report, patient: &Patient, entries: &[Entry]) {
    let held = |entry: &Entry| entry.timeout().min(entry.told_timeout().unwrap_or(Duration::MAX));
    let (Some(least), Ok(config)) = (entries.iter().filter(|entry| entry.gates()).map(held).min(), &patient.config)
    else {
        return report.note(
            State::Unchecked,
            "timeout",
            "the timeout or `wait` cannot be read",
            "mend the failures above",
        );
    };
    let (timeout, wait) = (String::from(Span(least)), String::from(config.wait));
    if least > config.wait.0.saturating_add(RESERVE) {
        report.ok("timeout", format!("{timeout}, above `wait` ({wait})"));
    } else {
        report.fail("timeout", format!("{timeout} is not above `wait` ({wait}), so calls are cut short"), SETUP);
    }
}

fn canary(report: &mut Report, patient: &Patient, layer: &Layer) {
    match Probe::new(layer, &patient.hook).and_then(|probe| probe.canary(patient.home)) {
        Ok(()) if layer.kind == Kind::OpenCodePlugin => {
            report.ok("canary", "denied by the command that the plugin starts")
        }
        Ok(()) => report.ok("canary", "denied through the installed command, and a routine call passes"),
        Err(error) => report.fail("canary", format!("{error:#}"), "see `approvald status`, then run `approvald setup`"),
    }
}

fn last_fired(report: &mut Report, patient: &Patient, host: Host) {
    let Ok(status) = &patient.status else {
        return report.note(State::Unchecked, "fired", "only the daemon knows, and it does not answer", SETUP);
    };
    match status.last_fired.iter().find(|(other, _)| *other == host) {
        Some((_, time)) => {
            let ago = Duration::from_secs(Time::now().since(*time).as_secs());
            report.ok("fired", format!("last at {time}, {} ago", String::from(Span(ago))));
        }
        None => report.note(
            State::Unchecked,
            "fired",
            format!("not since the daemon started at {}", status.started),
            format!("start {host} anew, let it use a tool, and run `approvald doctor` again"),
        ),
    }
}
