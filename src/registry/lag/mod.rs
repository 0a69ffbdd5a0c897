//! How far behind consumers are. The member that holds a consumer's session judges it.

mod survey;
mod timeline;

use std::time::Duration;

use ahash::{AHashMap, AHashSet};
use futures_util::future::join_all;
use rollcall_sdk::dubbo::{self, Category, Root};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::{self, EntryId};
use serde::{Deserialize, Serialize};
use tokio::task::coop::consume_budget;
use tokio::time::timeout;

pub(super) use timeline::Timeline;

use super::{Question, Registry, lists};
use crate::service::Member;
use crate::state::State;
use survey::Survey;

const MEMBER_PATIENCE: Duration = Duration::from_millis(900);
/// Longer than a consumer that is well takes to acknowledge unasked.
const TOLERATED: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lag {
    Current,
    /// The age of the oldest change that it is not known to have.
    Behind(Duration),
    /// It follows by watches and has been heard from since the last change, which is all that can be known.
    Told,
    /// No member has a connection for its session.
    Disconnected,
    /// Its member did not answer, or it has no session, or follows the providers in no way that can be seen.
    Unknown,
}

impl Lag {
    fn needs_attention(self) -> bool {
        self == Lag::Disconnected || matches!(self, Lag::Behind(time) if time > TOLERATED)
    }
}

impl Registry {
    /// Each consumer of a service, by its node, sorted. With no service: those of all services that are disconnected,
    /// or behind by more than 2 s.
    pub async fn lag(&self, member: &Member, root: &Root, service: Option<&str>) -> Vec<(Path, Lag)> {
        // A session that begins or ends while the members answer must not pass for a disconnected one.
        let before = member.with_state(State::clone);
        let question = wire::to_bytes(&Question::Lag(root.clone(), service.map(Into::into)));
        let ask = async |whom| {
            let answer = timeout(MEMBER_PATIENCE, member.ask_observer(whom, question.clone())).await.ok()??;
            wire::decode::<Survey>(&answer).ok()
        };
        let surveys = join_all(member.members().into_iter().map(ask)).await;
        let of_absent = if surveys.iter().all(Option::is_some) { Lag::Disconnected } else { Lag::Unknown };
        let (mut connected, mut judged, mut with_news) = (AHashSet::new(), AHashMap::new(), AHashSet::new());
        for survey in surveys.into_iter().flatten() {
            connected.extend(survey.connected);
            with_news.extend(survey.consumers.iter().map(|(session, ..)| *session));
            judged.extend(survey.consumers.into_iter().map(|(_, node, lag)| (node, lag)));
        }

        let state = member.with_state(State::clone);
        let is_absent = |id| {
            let attachment = |state: &State| state.session(id).map(|session| session.holder.attachment);
            !connected.contains(&id) && attachment(&before) == attachment(&state)
        };
        let mut nodes = Vec::new();
        if let Some(service) = service {
            let directory = state.tree().get(&root.directory(service, Category::Consumers));
            nodes.extend(directory.into_iter().flat_map(|directory| directory.children().paths()));
        } else {
            for (_, session) in state.sessions().filter(|(id, _)| with_news.contains(id) || is_absent(*id)) {
                consume_budget().await;
                nodes.extend(session.ephemerals().filter(|path| is_consumer(root, path)));
            }
            nodes.sort_unstable();
        }
        let mut lags = Vec::new();
        for path in nodes {
            consume_budget().await;
            let lag = match state.tree().get(path).and_then(|node| node.owner()) {
                Some(session) if is_absent(session) => of_absent,
                _ => judged.get(&EntryId::of(path)).copied().unwrap_or(Lag::Unknown),
            };
            lags.extend((service.is_some() || lag.needs_attention()).then(|| (path.clone(), lag)));
        }
        lags
    }
}

fn is_consumer(root: &Root, path: &Path) -> bool {
    let side = path.parent().and_then(dubbo::parse_directory).map(|(_, side)| side);
    side == Some(Category::Consumers) && lists::is_under(root, path)
}
