//! Reads a status and lists of work from JSON or YAML while it is parsed.
//!
//! A tree of a large file would outgrow a plugin's memory, so all else is checked and dropped.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use crate::tally::Tally;

/// Not "ok", which tools also write to say that they are healthy so far.
pub const FINISHED: [&str; 6] = [
    "done",
    "complete",
    "completed",
    "success",
    "succeeded",
    "passed",
];

/// Keys that hold a list of work, in lower case and without `_` or `-`.
const LISTS: [&str; 7] = [
    "userstories",
    "stories",
    "tasks",
    "subtasks",
    "features",
    "epics",
    "phases",
];

/// What a document, or a part of one, says.
#[derive(Debug, Default)]
pub struct Ledger {
    /// Its own `status`, in lower case.
    pub status: Option<String>,
    /// The items of all the lists in it.
    pub items: Tally,
    /// Its own `passes`, `done` or `completed`.
    flag: Option<bool>,
}

impl Ledger {
    /// Whether it has a status, and that is a word for finished.
    pub fn says_finished(&self) -> bool {
        (self.status.as_deref()).is_some_and(|word| FINISHED.contains(&word))
    }

    /// This item alone, if it has a state.
    fn state(&self) -> Option<Tally> {
        Some(match (self.status.as_deref(), self.flag) {
            (None, flag) => Tally::of(flag?),
            (Some("cancelled" | "canceled"), _) => Tally {
                cancelled: 1,
                ..Tally::default()
            },
            (Some(_), flag) => Tally::of(self.says_finished() && flag != Some(false)),
        })
    }
}

impl<'de> Deserialize<'de> for Ledger {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Ledger, D::Error> {
        Place::Top.deserialize(deserializer)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    /// Under any other key at the top, where task-master keeps each tag's list.
    Tag,
    List,
    /// BMAD's `development_status`, which maps names to statuses.
    Board,
    Item,
    /// In a list that is the whole document. That may be any data, so only `passes` counts.
    Row,
    /// A key or a status.
    Scalar,
}

impl<'de> DeserializeSeed<'de> for Place {
    type Value = Ledger;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Ledger, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Items with no state are unfinished beside those that have one. If none has, it is no list of work.
#[derive(Default)]
struct Siblings {
    items: Tally,
    stateless: usize,
}

impl Siblings {
    fn add(&mut self, item: &Ledger) {
        self.items += item.items;
        match item.state() {
            Some(state) => self.items += state,
            None => self.stateless += usize::from(item.items.is_empty()),
        }
    }

    fn total(mut self) -> Ledger {
        if !self.items.is_empty() {
            self.items.open += self.stateless;
        }
        Ledger {
            items: self.items,
            ..Ledger::default()
        }
    }
}

impl Place {
    fn entries<'de, A: MapAccess<'de>>(self, mut map: A) -> Result<Ledger, A::Error> {
        // A bare word is a status on a board, and anywhere else a title.
        let inner = match self {
            Place::Board => Place::Scalar,
            _ => Place::Item,
        };
        let mut siblings = Siblings::default();
        while map.next_key::<IgnoredAny>()?.is_some() {
            let item = map.next_value_seed(inner)?;
            // BMAD's words for a retrospective that nobody owes, and for an epic that is planned.
            if !matches!(item.status.as_deref(), Some("optional" | "contexted")) {
                siblings.add(&item);
            }
        }
        Ok(siblings.total())
    }

    fn fields<'de, A: MapAccess<'de>>(self, mut map: A) -> Result<Ledger, A::Error> {
        let mut ledger = Ledger::default();
        let mut has_status = false;
        while let Some(key) = map.next_key_seed(Place::Scalar)? {
            let key = key.status.unwrap_or_default().replace(['_', '-'], "");
            match &*key {
                "status" if self != Place::Row && self != Place::Tag => {
                    if std::mem::replace(&mut has_status, true) {
                        return Err(A::Error::custom("\"status\" appears twice"));
                    }
                    ledger.status = map.next_value_seed(Place::Scalar)?.status;
                    if ledger.status.is_none() {
                        ledger.flag = Some(false);
                    }
                }
                "passes" | "done" | "completed" if self != Place::Row || key == "passes" => {
                    // The other two may hold a date or a count.
                    let unless_true = (key == "passes").then_some(false);
                    let flag = map.next_value_seed(Place::Scalar)?.flag.or(unless_true);
                    ledger.flag = ledger.flag.into_iter().chain(flag).min();
                }
                "developmentstatus" => ledger.items += map.next_value_seed(Place::Board)?.items,
                key if LISTS.contains(&key) => {
                    ledger.items += map.next_value_seed(Place::List)?.items;
                }
                _ if self == Place::Top => ledger.items += map.next_value_seed(Place::Tag)?.items,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(ledger)
    }

    fn scalar(self, text: impl fmt::Display, flag: Option<bool>) -> Ledger {
        Ledger {
            status: (self == Place::Scalar).then(|| text.to_string().trim().to_lowercase()),
            flag,
            items: Tally::default(),
        }
    }
}

impl<'de> Visitor<'de> for Place {
    type Value = Ledger;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Ledger, A::Error> {
        match self {
            Place::List | Place::Board => self.entries(map),
            _ => self.fields(map),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Ledger, A::Error> {
        let inner = match self {
            Place::Top => Place::Row,
            Place::List | Place::Board => Place::Item,
            _ => return IgnoredAny.visit_seq(list).map(|_| Ledger::default()),
        };
        let mut siblings = Siblings::default();
        while let Some(item) = list.next_element_seed(inner)? {
            siblings.add(&item);
        }
        Ok(siblings.total())
    }

    fn visit_str<E>(self, text: &str) -> Result<Ledger, E> {
        Ok(self.scalar(text, None))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Ledger, E> {
        Ok(self.scalar(flag, (self == Place::Scalar).then_some(flag)))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Ledger, E> {
        Ok(self.scalar(number, None))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Ledger, E> {
        Ok(self.scalar(number, None))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Ledger, E> {
        Ok(self.scalar(number, None))
    }

    fn visit_unit<E>(self) -> Result<Ledger, E> {
        Ok(Ledger::default())
    }

    fn visit_none<E>(self) -> Result<Ledger, E> {
        Ok(Ledger::default())
    }
}
