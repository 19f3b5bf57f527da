//! `recoup classify`, with its working on request.

use anyhow::Result;
use clap::Args;
use recoup::Explanation;
use recoup::wire::Classified;
use serde::Serialize;

use crate::Global;
use crate::answer::{Input, write_line};

#[derive(Args)]
pub struct Classify {
    #[command(flatten)]
    input: Input,
    /// Also show the record chosen, the rule, what it beat, and where the wait came from
    #[arg(long)]
    explain: bool,
}

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    answer: Classified<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Explanation>,
}

impl Classify {
    pub fn execute(self, global: &Global) -> Result<()> {
        self.input.each(global, |request, assessment, out| {
            let classifier = assessment.policy().classifier();
            let explain = || classifier.explain(&request.failure, &self.input.now());
            let explained = Explained {
                answer: Classified::from(assessment.classification()),
                explanation: self.explain.then(explain),
            };
            write_line(out, request.answer(explained))
        })
    }
}
