//! `/v1/turns`: the watchdog, for work that runs elsewhere. Turns live in this replica's memory.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::body;
use super::problem::Problem;
use super::state::{Service, Shared};
use crate::watchdog::{Turn, TurnLimits};

/// So that the turn of a client that vanished is forgotten in the end.
const LONGEST_TURN: Duration = Duration::from_secs(7 * 86_400);
const LONGEST_POLL: Duration = Duration::from_secs(60);

type Id = Result<Path<String>, PathRejection>;

fn find(service: &Service, id: Id) -> Result<(String, Arc<Turn>), Problem> {
    let found = id
        .ok()
        .and_then(|Path(id)| Some((service.turns.get(&id)?, id)));
    let (turn, id) = found.ok_or_else(|| {
        Problem::new(
            StatusCode::NOT_FOUND,
            "there is no such turn on this replica",
        )
    })?;
    Ok((id, turn))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewTurn {
    /// The longest silence. The policy's `[watchdog] timeout` by default; 0 turns it off.
    #[schema(maximum = 9007199254740991u64)]
    stall_ms: Option<u64>,
    /// The longest turn. 7 days by default, and at most.
    #[schema(maximum = 9007199254740991u64)]
    timeout_ms: Option<u64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Beat {
    /// Declares a silent wait of this long, up to 24 hours.
    #[schema(maximum = 9007199254740991u64)]
    for_ms: Option<u64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Wait {
    /// How long to wait for an abort, up to 60 s. By default the answer comes at once.
    #[param(maximum = 9007199254740991u64)]
    wait_ms: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct TurnState {
    /// The turn's id.
    id: String,
    /// Whether the watchdog has aborted it. Then stop the work, and ask `/v1/decide` about `code`.
    aborted: bool,
    /// `STALLED` or `TIMEOUT`, once aborted.
    code: Option<String>,
    /// Why, once aborted.
    message: Option<String>,
}

fn state(id: String, turn: &Turn) -> Json<TurnState> {
    let abort = turn.abort();
    Json(TurnState {
        id,
        aborted: abort.is_some(),
        code: abort.map(|abort| abort.code().to_string()),
        message: abort.map(|abort| abort.to_string()),
    })
}

/// Having lost to the commit, a caller must hear of the abort, which is announced a moment later.
async fn after_losing(turn: &Turn) {
    _ = tokio::time::timeout(Duration::from_millis(100), turn.aborted()).await;
}

/// Starts to watch a turn.
#[utoipa::path(post, path = "/v1/turns", operation_id = "open_turn", request_body = Option<NewTurn>,
    responses((status = 201, description = "It is being watched", body = TurnState)))]
pub(super) async fn open(
    State(service): Shared,
    request: Request,
) -> Result<(StatusCode, Json<TurnState>), Problem> {
    let (new, _) = body::json::<NewTurn>(&service, request, 1).await?;
    let policy = service.recoup.dispatcher().policy_async().await;
    let limit = |millis| Some(Duration::from_millis(millis)).filter(|limit| !limit.is_zero());
    let limits = TurnLimits {
        stall: new.stall_ms.map_or(policy.watchdog().timeout, limit),
        timeout: Some(
            new.timeout_ms
                .and_then(limit)
                .unwrap_or(LONGEST_TURN)
                .min(LONGEST_TURN),
        ),
        deadline: None,
    };
    let id = uuid::Uuid::new_v4().to_string();
    let mut turns = service.turns.all();
    if turns.len() >= service.options.max_turns {
        return Err(Problem::busy(format!(
            "{} turns are open; close some",
            turns.len()
        )));
    }
    let (turn, _) = turns
        .entry(id.clone())
        .or_insert((service.recoup.watchdog().watch(limits).into(), 0));
    Ok((StatusCode::CREATED, state(id, turn)))
}

/// Reports progress. If the answer is not `aborted`, the beat counted.
#[utoipa::path(post, path = "/v1/turns/{id}/beat", operation_id = "beat_turn", request_body = Option<Beat>,
    params(("id" = String, Path, description = "The turn's id")),
    responses((status = 200, description = "The turn", body = TurnState)))]
pub(super) async fn beat(
    State(service): Shared,
    id: Id,
    request: Request,
) -> Result<Json<TurnState>, Problem> {
    let (beat, _) = body::json::<Beat>(&service, request, 1).await?;
    let (id, turn) = find(&service, id)?;
    if !turn
        .heartbeat()
        .beat_for(Duration::from_millis(beat.for_ms.unwrap_or(0)))
    {
        after_losing(&turn).await;
    }
    Ok(state(id, &turn))
}

/// Gives a turn's state, after waiting for its abort if asked to.
#[utoipa::path(get, path = "/v1/turns/{id}", operation_id = "await_turn",
    params(("id" = String, Path, description = "The turn's id"), Wait),
    responses((status = 200, description = "The turn", body = TurnState)))]
pub(super) async fn wait(
    State(service): Shared,
    id: Id,
    query: Result<Query<Wait>, QueryRejection>,
) -> Result<Json<TurnState>, Problem> {
    let wait = query
        .map_err(|rejection| Problem::invalid(rejection.body_text()))?
        .wait_ms;
    let (id, turn) = find(&service, id)?;
    let mut stopping = service.stopping.clone();
    tokio::select! {
        _ = turn.aborted() => {}
        _ = stopping.wait_for(|&stopping| stopping) => {}
        () = tokio::time::sleep(Duration::from_millis(wait.unwrap_or(0)).min(LONGEST_POLL)) => {}
    }
    Ok(state(id, &turn))
}

/// Ends a turn, and says whether an abort came first.
#[utoipa::path(delete, path = "/v1/turns/{id}", operation_id = "close_turn",
    params(("id" = String, Path, description = "The turn's id")),
    responses((status = 200, description = "The turn as it ended", body = TurnState)))]
pub(super) async fn close(State(service): Shared, id: Id) -> Result<Json<TurnState>, Problem> {
    let (id, turn) = find(&service, id)?;
    service.turns.all().remove(&id);
    if !turn.finish() {
        after_losing(&turn).await;
    }
    Ok(state(id, &turn))
}
