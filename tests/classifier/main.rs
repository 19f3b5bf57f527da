//! The classifier, through its public interface.

mod cases;
mod explain;
mod operator_rules;
mod properties;
mod waits;

use jiff::ZonedDateTime;
use recoup::{Classification, Classifier, Failure};

/// A Wednesday, four days before American clocks change and eighteen before European ones.
fn now() -> ZonedDateTime {
    "2027-03-10T16:00:00+01:00[Europe/Berlin]".parse().unwrap()
}

fn classify(failure: &Failure) -> Classification {
    Classifier::default().classify(failure, &now())
}
