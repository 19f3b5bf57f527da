//! `/v1/reconcile`.

use axum::Json;
use axum::extract::{Request, State};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use utoipa::ToSchema;

use super::body;
use super::problem::Problem;
use super::state::Shared;
use crate::types::{Artifact, Code};
use crate::wire::Reconciled;

pub(super) const AT_ONCE: usize = 4;

/// Room for the largest artifact and its earlier content, in base64.
const MAX_MIB: usize = 32;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReconcileBody {
    /// The code that the attempt ended with. Only `STALLED` and `TIMEOUT` can be overturned.
    #[schema(value_type = String, pattern = r"^\s*[A-Za-z0-9_.-]{1,64}\s*$")]
    verdict: Code,
    /// The declared files. Send them only once whatever wrote them is dead.
    artifacts: Vec<ArtifactBody>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ArtifactBody {
    /// Picks the reconciler, by the policy's patterns or by its extension. It is never opened.
    name: String,
    /// The content now.
    content: String,
    /// The content before the attempt, unless the file is new.
    before: Option<String>,
    /// Whether both are in base64. Use it for bytes that may not be UTF-8.
    #[serde(default)]
    base64: bool,
}

impl ArtifactBody {
    fn decode(self) -> Result<Artifact, Problem> {
        let bytes = |text: String| match self.base64 {
            true => STANDARD
                .decode(text)
                .map_err(|error| Problem::invalid(format!("{} is not base64: {error}", self.name))),
            false => Ok(text.into_bytes()),
        };
        Ok(Artifact {
            content: bytes(self.content)?,
            before: self.before.map(bytes).transpose()?,
            name: self.name,
        })
    }
}

/// Says whether a killed attempt had in fact finished.
#[utoipa::path(post, path = "/v1/reconcile", request_body = ReconcileBody,
    responses((status = 200, description = "Whether it is rescued", body = Reconciled)))]
pub(super) async fn reconcile(
    State(service): Shared,
    request: Request,
) -> Result<Json<Reconciled>, Problem> {
    let (ReconcileBody { verdict, artifacts }, share) =
        body::json(&service, request, MAX_MIB).await?;
    let policy = service.recoup.dispatcher().policy_async().await;
    let place = service.reconciling.clone().acquire_owned().await;
    crate::offload(move || {
        let _held = (share, place);
        let artifacts: Vec<Artifact> = artifacts
            .into_iter()
            .map(ArtifactBody::decode)
            .collect::<Result<_, _>>()?;
        Ok(Json(Reconciled::from(
            &policy.reconcile(&verdict, &artifacts),
        )))
    })
    .await
}
