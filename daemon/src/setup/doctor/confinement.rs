//! Whether shell calls are confined, and what this kernel cannot enforce.

use approvald_core::confinement::{self, HOSTS};
use approvald_core::settings::{self, Document, Kind};
use approvald_schema::confinement::Confinement;
use approvald_schema::event::Host;

use super::{Patient, Report, SETUP, State};
use crate::setup::confinement::{probe, wrapper};
use crate::setup::lasting;

const CHECK: &str = "confinement";

fn is_on(patient: &Patient, host: Host) -> bool {
    patient.installed.as_ref().is_some_and(|installed| installed.confines(host))
}

pub fn check(report: &mut Report, patient: &Patient) {
    if !HOSTS.into_iter().any(|host| is_on(patient, host)) {
        let fix = match wrapper().and_then(|wrapper| probe(&wrapper)) {
            Ok(_) => "it works here: run `approvald setup --confine`".to_owned(),
            Err(cause) => format!("it cannot be turned on, since {cause:#}"),
        };
        return report.note(State::Unchecked, CHECK, "off, so what a program does is seen only afterwards", fix);
    }
    let link = confinement::wrapper_link(patient.home);
    if !wrapper().is_ok_and(|wrapper| settings::same_file(&link, &lasting::path(patient.home, &wrapper))) {
        return report.fail(CHECK, format!("{} does not lead to this release's wrapper", link.display()), SETUP);
    }
    let enforced = match probe(&link) {
        Ok(enforced) => enforced,
        Err(cause) => {
            return report.fail(CHECK, format!("{cause:#}"), "mend that, or run `approvald setup --no-confine`");
        }
    };
    if enforced.level == Confinement::Full {
        let stopped = "a confined canary could not read a secret, change a workflow or delete outside its workspace";
        report.ok(CHECK, format!("{stopped} (Landlock {})", enforced.landlock));
    }
    for gap in enforced.gaps() {
        report.note(
            State::Warn,
            CHECK,
            format!("a confined program can still {gap}"),
            "see docs/confinement.md#kernels",
        );
    }
}

/// Says nothing while confinement is off for every host.
pub fn check_host(report: &mut Report, patient: &Patient, host: Host) {
    if !is_on(patient, host) {
        if HOSTS.into_iter().any(|other| is_on(patient, other)) {
            let detail = format!("{host}'s shell calls are not confined");
            report.note(State::Unchecked, CHECK, detail, "see docs/confinement.md#hosts");
        }
        return;
    }
    report.ok_unless(CHECK, "each shell call goes through the wrapper", |report| {
        let layers = patient.places.layers(host, &patient.projects).into_iter();
        for layer in layers.filter(|layer| layer.kind == Kind::Claude) {
            let document = Document::load(layer.kind, &layer.path).ok();
            if let Some(how) = document.and_then(|document| document.unwraps(patient.home, &layer.path)) {
                report.fail(CHECK, format!("{}: {how}", layer.path.display()), format!("undo that, or {SETUP}"));
            }
        }
    });
}
