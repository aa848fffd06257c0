//! Sends a real hub seeded mutations of what its members really sent. `MUTATIONS` sets the number of rounds.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::double::Double;
use super::{Crew, PARK, TWO_FOR_WORKFLOWS, call};
use crate::sandbox::{eventually, with};

/// Between two rounds, of two calls each.
const WITHIN_THE_RATE: Duration = Duration::from_millis(10);

const ROUTES: [&str; 6] = ["log", "votes", "versions", "machines", "passkeys", "invitations"];

/// Each value in `value`, as a JSON pointer.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    let below = inner.into_iter().flat_map(|(name, value)| pointers(value, &format!("{at}/{name}")));
    below.chain([at.to_owned()]).collect()
}

fn mutated(seed: &Value, random: &mut fastrand::Rng) -> Value {
    let (mut body, places) = (seed.clone(), pointers(seed, ""));
    let [place, other] = [(); 2].map(|()| &places[random.usize(..places.len())]);
    let old = body.pointer_mut(place).unwrap();
    let choices = match &*old {
        Value::Number(_) => vec![json!(0), json!(-1), json!(i64::MAX), json!(u64::MAX), json!(1.5)],
        Value::String(text) => {
            let cut = text.chars().take(random.usize(..=text.len())).collect::<String>();
            vec![json!(cut), json!(format!("{cut}\0")), json!(format!("{text}\u{1b}[2J")), json!(text.repeat(50))]
        }
        Value::Array(items) => vec![json!([]), json!([&items[..], items].concat())],
        Value::Bool(is) => vec![json!(!is)],
        Value::Object(_) | Value::Null => vec![json!({}), json!({"verdict": "\0"})],
    };
    *old = random.choice([choices, vec![Value::Null, seed.pointer(other).unwrap().clone()]].concat()).unwrap();
    body
}

#[test]
fn the_hub_refuses_or_takes_every_mutation_and_goes_on_serving_the_team() {
    let mut crew = Crew::apart(TWO_FOR_WORKFLOWS, PARK);
    let double = Double::before(&[&crew.hubs[0].url]);
    crew.join(&crew.dev, "dev", &double.url);
    let settled = crew.park_edit();
    crew.dev.signed(&["deny", &settled]);
    crew.park(&crew.dev.pre_write(".github/workflows/new.yml", "on: push\n"));
    crew.dev.stop();

    let (url, member) = (format!("{}/v1/teams/{}", crew.hubs[1].url, crew.id), crew.dev.authorization());
    let get = |route: &str| call(&format!("{url}/{route}"), &member, None).unwrap();
    let read = |route: &str| serde_json::from_str::<Value>(&get(route).1).unwrap();
    let (uploads, signatures) = (double.posted("log"), double.posted("machines"));
    let size = uploads.last().unwrap()["size"].clone();
    let at_the_end = |upload: &Value| with(upload, json!({"from": size, "size": size}));
    let news = uploads.iter().map(|upload| with(&at_the_end(upload), json!({"entries": [], "checkpoint": null})));
    let mut seeds: Vec<(&str, Value)> = uploads.iter().map(at_the_end).chain(news).map(|it| ("log", it)).collect();
    seeds.push(("versions", read("versions")[0].clone()));
    seeds.extend(ROUTES.map(|route| (route, signatures[0].clone())));

    let (mut random, mut statuses) = (fastrand::Rng::with_seed(16), BTreeSet::new());
    for _ in 0..std::env::var("MUTATIONS").map_or(300, |rounds| rounds.parse().unwrap()) {
        let (route, seed) = &seeds[random.usize(..seeds.len())];
        let body = mutated(seed, &mut random).to_string();
        let (status, said) = call(&format!("{url}/{route}"), &member, Some(body.as_bytes())).unwrap();
        assert!(status < 500, "{route} answered {status} {said} to {body}");
        assert_eq!(get("requests").0, 200, "after {route} was sent {body}");
        statuses.insert(status);
        std::thread::sleep(WITHIN_THE_RATE);
    }

    assert!(statuses.is_superset(&[200, 400, 409].into()) && !statuses.contains(&429), "{statuses:?}");
    assert_eq!(read("versions").as_array().unwrap().len(), 1);
    assert_eq!(read("mail?roster=1&wait=false")["votes"], json!([]));
    crew.lead.ok(&["pending"]);
    crew.dev.serve();
    let id = crew.park(&crew.dev.pre_write(".github/workflows/later.yml", "on: push\n"));
    crew.both_approve(&id);
    eventually("the edit is granted", || (crew.dev.records("grant").len() == 1).then_some(()));
}
