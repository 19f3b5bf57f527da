//! What models cost, for agents that do not say.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::event::Usage;
use crate::policy::ConfigError;
use crate::policy::document::Document;

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    long: Option<Surcharge>,
}

/// By how much the prices of a call are multiplied when its prompt has over so many tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Surcharge {
    over: u64,
    input: f64,
    output: f64,
}

#[derive(Debug, Default)]
pub(super) struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// The built-in table, and over it the operator's.
    pub fn load(operators: Option<&Path>) -> Result<Prices, ConfigError> {
        let mut prices = Prices::default();
        let built_in = include_str!("prices.toml");
        prices.add(&Document::new(Path::new("prices.toml"), built_in))?;
        if let Some(file) = operators.filter(|file| file.exists()) {
            prices.add(&Document::read(file, 4)?)?;
        }
        Ok(prices)
    }

    fn add(&mut self, document: &Document) -> Result<(), ConfigError> {
        for entry in document.root()?.entries {
            let price: Price = entry.clone().table()?.parse()?;
            let given = [price.cache_read, price.cache_write].into_iter().flatten();
            let factors = price
                .long
                .into_iter()
                .flat_map(|long| [long.input, long.output]);
            let mut all = given.chain(factors).chain([price.input, price.output]);
            if !all.all(|dollars| dollars.is_finite() && dollars >= 0.0) {
                return Err(entry.invalid("a price is dollars for a million tokens, 0 or more"));
            }
            self.0.insert(entry.name, price);
        }
        Ok(())
    }

    /// The length of a prompt is known only if `usage` is that of one call.
    pub fn dollars(&self, model: &str, usage: &Usage, is_one_call: bool) -> Option<f64> {
        let price = self.find(model)?;
        let [input, output, reads, writes] = usage.tokens.map(|tokens| tokens as f64);
        let long_writes = writes.min(usage.long_writes as f64);
        let prompt = input * price.input
            + reads * price.cache_read.unwrap_or(price.input)
            + (writes - long_writes) * price.cache_write.unwrap_or(price.input * 1.25)
            + long_writes * price.input * 2.0;
        let long =
            (price.long).filter(|long| is_one_call && input + reads + writes > long.over as f64);
        let (on_prompt, on_output) = long.map_or((1.0, 1.0), |long| (long.input, long.output));
        Some((prompt * on_prompt + output * price.output * on_output) / 1e6)
    }

    /// By the whole name, or without its provider and date. Never by a prefix: `gpt-5-pro` costs
    /// twelve times what `gpt-5` does.
    fn find(&self, model: &str) -> Option<&Price> {
        let model = model.to_ascii_lowercase();
        let bare = model.rsplit('/').next()?.rsplit("anthropic.").next()?;
        let bare = bare.split(['@', '[']).next()?;
        let undated = bare.match_indices("-20").map(|(at, _)| bare.split_at(at));
        let undated = undated
            .filter(|(_, date)| date.bytes().filter(u8::is_ascii_digit).count() >= 8)
            .map(|(name, _)| name);
        let mut names = [model.as_str(), bare].into_iter().chain(undated);
        names.find_map(|name| self.0.get(name))
    }
}
