//! `recoup cancel` and `wake`.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use recoup::runner::{self, Order};
use recoup::store::Status;

/// Longer than the usual grace, so that a `resume` on the script's next line finds the run stopped.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct Target {
    /// An id or a --name
    run: String,
}

impl Target {
    pub fn cancel(self) -> Result<()> {
        let store = crate::store()?;
        let (id, asked) = (
            runner::order(&store, &self.run, Order::Cancel)?,
            Instant::now(),
        );
        let mut status = Status::Running;
        while status == Status::Running && asked.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(20));
            status = store.run(&id)?.status;
        }
        match status {
            Status::Running => tracing::info!(
                "run {id} is still stopping its job; another cancel kills it at once"
            ),
            Status::Cancelled => {
                tracing::info!("run {id} is cancelled; continue it with: recoup resume {id}")
            }
            status => tracing::info!("run {id} ended first: {status}"),
        }
        Ok(())
    }

    pub fn wake(self) -> Result<()> {
        let id = runner::order(&crate::store()?, &self.run, Order::Wake)?;
        tracing::info!("run {id} is trying now");
        Ok(())
    }
}
