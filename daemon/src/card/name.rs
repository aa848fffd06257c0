//! An agent session's short name, which people can tell apart and say aloud.

use approvald_schema::Digest;

const QUALITIES: &str = "\
    able agile airy bold brave breezy bright brisk calm candid cheery civil clever cosy crisp curly daring deft eager \
    early fair fancy fleet fond frank gentle glad grand hardy hearty humble jolly keen kind lively lofty loyal lucky \
    mellow merry mild modest neat nimble noble plucky polite proud quick quiet rapid ready shy sleek smart snug spry \
    steady sunny swift tidy vivid warm witty";

const ANIMALS: &str = "\
    alpaca ant badger bat bear beaver bee bison boar camel carp cat clam cobra cod colt condor coyote crab crane crow \
    deer dingo dodo dove duck eagle eel egret elk emu falcon ferret finch fox frog gannet gecko gerbil gibbon goat \
    goose gopher grouse gull hare hawk heron hippo hornet horse hound ibex ibis iguana impala jackal jaguar jay kiwi \
    koala lamb lark lemur lion lizard llama lynx macaw magpie mantis marmot marten mink mole moose moth mouse mule \
    newt ocelot orca osprey otter owl oyster panda parrot perch pigeon pike plover pony prawn puffin puma quail rabbit \
    raven rhino robin salmon seal shark sheep shrew sloth snail squid stoat stork swan tapir tern tiger toad toucan \
    trout tuna turtle viper vole walrus whale wolf wren yak zebra";

/// Such as "brisk-otter". It follows from the session's id alone, so every program and machine gives the same one.
pub fn agent_name(session: &str) -> String {
    let [first, second, ..] = Digest::of(session).0;
    let word = |words: &'static str, index: u8| words.split(' ').cycle().nth(index.into()).unwrap_or_default();
    format!("{}-{}", word(QUALITIES, first), word(ANIMALS, second))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_word_is_distinct_and_equally_likely() {
        let distinct = |words: &str| words.split(' ').collect::<BTreeSet<_>>().len();
        assert_eq!([distinct(QUALITIES), distinct(ANIMALS)], [64, 128]);
    }

    #[test]
    fn a_name_never_changes() {
        assert_eq!(agent_name("s1"), "mild-koala");
    }
}
