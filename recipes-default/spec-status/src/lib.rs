//! The built-in `spec-status` reconciler: rescues a job whose Markdown spec says that it is done.

mod document;
mod front_matter;
mod judge;
mod lines;
mod sections;
mod settings;
mod story;
#[cfg(test)]
mod tests;
mod unreadable;
mod words;

use recoup_sdk::{Artifact, Outcome, Reconciler, export_reconciler};

use settings::Settings;

#[derive(serde::Deserialize)]
#[serde(transparent)]
struct SpecStatus(Settings);

impl Reconciler for SpecStatus {
    const DESCRIPTION: &str = "Rescues a job whose Markdown spec or checklist is newly finished";

    fn check(&self) -> Result<(), String> {
        self.0.check()
    }

    fn reconcile(&self, _verdict: &str, artifacts: &[Artifact]) -> Outcome {
        let sought = format!("a status, a checklist or a section {}", self.0.heading());
        recoup_ledger::conclude(artifacts, &sought, |artifact| self.0.judge(artifact))
    }
}

export_reconciler!(SpecStatus);
