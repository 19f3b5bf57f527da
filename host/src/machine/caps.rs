//! The user's limits on what a run may spend.

use crate::types::Spend;

/// Sums of dollars are not exact.
const LEAST_DOLLARS: f64 = 1e-6;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Caps {
    pub(crate) dollars: Option<f64>,
    pub(crate) tokens: Option<u64>,
    /// Those on the agent's own command line, which hold for the whole run.
    pub(crate) agents_dollars: Option<f64>,
    pub(crate) agents_turns: Option<u64>,
}

impl Caps {
    /// Only recoup's own, for while the agent is seeing to the others.
    pub(super) fn without_agents(self) -> Caps {
        Caps {
            agents_dollars: None,
            agents_turns: None,
            ..self
        }
    }

    /// Says which cap is reached, and how to go on.
    pub(super) fn reached(&self, spent: &Spend) -> Option<String> {
        let spent_all = |cap: &f64| cap - spent.dollars < LEAST_DOLLARS;
        let (cap, flag) = if let Some(cap) = self.dollars.filter(spent_all) {
            (format!("--max-spend (${cap})"), "--max-spend")
        } else if let Some(cap) = self.tokens.filter(|&cap| spent.tokens() >= cap) {
            (format!("--max-tokens ({cap})"), "--max-tokens")
        } else if let Some(cap) = self.agents_dollars.filter(spent_all) {
            (format!("the agent's own cap of ${cap}"), "--max-spend")
        } else if let Some(cap) = self.agents_turns.filter(|&cap| spent.turns >= cap) {
            (format!("the agent's own cap of {cap} turns"), "--max-turns")
        } else {
            let model = spent
                .unpriced_model
                .as_ref()
                .filter(|_| self.dollars.is_some())?;
            return Some(format!(
                "--max-spend cannot hold, since {model} has no known price; add it to prices.toml in the config directory"
            ));
        };
        Some(format!(
            "{cap} is used up; raise it with `recoup resume {flag}`"
        ))
    }
}
