//! Cursor also runs the hook in Claude Code's settings, but without that entry's `args`.

use std::path::Path;

use approvald_core::Home;
use approvald_core::hosts::Occasion;
use approvald_core::settings::{Document, Entry, Places};
use approvald_schema::event::Host;

use super::args::Args;

/// The home that this run is to use. `None` if it is to stand aside, since Cursor's own entry judges the event: this copy
/// does not know how long it may wait, and its denial would outweigh an approval that the other had used.
pub fn home(args: &Args, occasion: &Occasion) -> Option<Home> {
    let has_lost_its_arguments = occasion.host == Host::Cursor && args.are_absent;
    if !has_lost_its_arguments {
        return Some(args.home.clone());
    }
    let places = Places::new(&std::env::home_dir().unwrap_or_default(), Path::new("/"), |_| None);
    if sound_entries(&places, Host::Cursor).any(|entry| entry.event == occasion.event.name) {
        return None;
    }
    let registered = sound_entries(&places, Host::Claude).find_map(|entry| entry.home().map(Home::new));
    registered.or_else(|| Some(args.home.clone()))
}

fn sound_entries(places: &Places, host: Host) -> impl Iterator<Item = Entry> {
    let layers = [true, false].into_iter().filter_map(move |managed| places.target(host, managed));
    let documents = layers.filter_map(|layer| Document::load(layer.kind, &layer.path).ok());
    let entries = documents.filter(|document| document.schema_error().is_none()).flat_map(|it| it.entries());
    entries.filter(|entry| entry.flaw().is_none() && entry.program().exists())
}
