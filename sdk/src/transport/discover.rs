use std::convert::Infallible;

use futures_util::{Stream, StreamExt, stream};
use tower::discover::Change;

use crate::{ServiceUrl, Subscription};

/// A subscription's providers as a [`tower::discover::Discover`], with a service from `connect` for each.
///
/// Tower's balancer then makes the choices. It knows nothing of weights and holds no [`Pick`](crate::Pick), so a
/// draining provider does not wait for its calls.
pub fn discover<S>(
    subscription: Subscription,
    mut connect: impl FnMut(&ServiceUrl) -> S,
) -> impl Stream<Item = Result<Change<ServiceUrl, S>, Infallible>> + Unpin {
    subscription.changes().flat_map(move |update| {
        // The changes end with the last handle.
        let _subscribed = &subscription;
        let arrivals = update.added.iter().map(|url| Change::Insert(url.clone(), connect(url)));
        let departures = update.removed.into_iter().map(|removal| Change::Remove(removal.item));
        stream::iter(arrivals.chain(departures).map(Ok).collect::<Vec<_>>())
    })
}
