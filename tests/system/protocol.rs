//! What a member does with clients that the SDK would never be.

use rollcall_sdk::model::{ClusterId, Create, Operation, Password, WatchKind};
use rollcall_sdk::wire::{self, Answer, Purpose, Read, Refusal, Request, Resume, SessionMessage, Welcome};

use crate::support::*;

fn create(path: &str) -> Request {
    Request::Write(vec![Operation::Create(Create::new(path))])
}

fn resume(welcome: Welcome, next_write: u64) -> Option<Resume> {
    Some(Resume { session: welcome.session, password: welcome.password, next_write })
}

/// Checks that the write succeeds, and that its reply is the next message.
async fn write(stream: &mut RawStream, request: Request) {
    let reply = stream.ask(&request).await;
    assert!(matches!(reply, Some(SessionMessage::Reply(_, Answer::Written(Ok(_))))), "{reply:?}");
}

async fn one_member() -> (Cluster, RawConnection) {
    let cluster = Cluster::start(1).await;
    let connection = RawConnection::to(&cluster.nodes[0].port).await;
    (cluster, connection)
}

#[tokio::test]
async fn another_version_is_told_the_members_own() {
    let (_cluster, connection) = one_member().await;
    let mut stream = connection.stream(&wire::frame(&(wire::VERSION + 1))).await;
    assert_eq!(stream.next::<Result<(), Refusal>>().await.unwrap(), Err(Refusal::Version(wire::VERSION)));
    assert_eq!(stream.frames_until_end().await, 0);
}

#[tokio::test]
async fn a_session_timeout_is_clamped_to_the_members_limits() {
    let (_cluster, connection) = one_member().await;
    for (timeout_ms, granted) in [(0, 4000), (6000, 6000), (u32::MAX, 40_000)] {
        let (welcome, _) = connection.greet::<Welcome>(Purpose::Session { timeout_ms, resume: None }).await.unwrap();
        assert_eq!(welcome.timeout_ms, granted);
    }
}

#[tokio::test]
async fn a_wrong_password_is_told_expired_and_does_not_disturb_the_owner() {
    let (cluster, connection) = one_member().await;
    let (welcome, mut owner) = connection.session(None).await.unwrap();
    let guess = resume(Welcome { password: Password([0; 16]), ..welcome }, 0);
    assert_eq!(RawConnection::to(&cluster.nodes[0].port).await.session(guess).await.err(), Some(Refusal::Expired));
    write(&mut owner, create("/undisturbed")).await;
}

#[tokio::test]
async fn a_resume_fences_the_older_connection() {
    let cluster = Cluster::start(3).await;
    let (here, there) =
        tokio::join!(RawConnection::to(&cluster.nodes[0].port), RawConnection::to(&cluster.nodes[1].port));
    let (welcome, mut older) = here.session(None).await.unwrap();
    write(&mut older, create("/before")).await;
    let (resumed, mut newer) = there.session(resume(welcome, 1)).await.unwrap();
    assert_eq!(resumed.session, welcome.session);

    assert!(older.ask(&create("/fenced")).await.is_none());
    write(&mut newer, create("/after")).await;
    assert_eq!(cluster.client_of(1).await.children("/").await.unwrap().0, ["after", "before", "zookeeper"]);
}

#[tokio::test]
async fn malformed_and_oversized_frames_end_only_their_stream() {
    let (_cluster, connection) = one_member().await;
    let (_, mut bystander) = connection.session(None).await.unwrap();
    let oversized = (wire::MAX_REQUEST_BYTES as u32 + 1).to_be_bytes().to_vec();
    let endless_array = vec![0, 0, 0, 5, 0xdd, 0xff, 0xff, 0xff, 0xff];
    for bytes in [oversized, endless_array, vec![0; 4], wire::frame(&"Nonsense")] {
        let mut streams = [
            connection.stream(&[]).await,
            connection.stream(&wire::frame(&wire::VERSION)).await,
            connection.session(None).await.unwrap().1,
            connection.greet::<ClusterId>(Purpose::Feeds).await.unwrap().1,
        ];
        for stream in &mut streams {
            stream.send_bytes(&bytes).await;
            assert_eq!(stream.frames_until_end().await, 0, "{bytes:?}");
        }
    }
    write(&mut bystander, create("/undisturbed")).await;
}

#[tokio::test]
async fn a_write_beyond_the_window_ends_the_connection_but_not_the_session() {
    let (cluster, connection) = one_member().await;
    let (welcome, mut stream) = connection.session(None).await.unwrap();
    stream.send_bytes(&wire::frame(&Request::Write(Vec::new())).repeat(wire::WINDOW)).await;
    for _ in 0..wire::WINDOW {
        stream.next::<SessionMessage>().await.unwrap();
    }
    assert!(stream.ask(&create("/beyond")).await.is_none());
    assert_eq!(cluster.client().await.exists("/beyond").await.unwrap(), None);

    let (_, mut stream) = connection.session(resume(welcome, wire::WINDOW as u64)).await.unwrap();
    write(&mut stream, create("/beyond")).await;
}

#[tokio::test]
async fn a_watch_that_was_removed_or_has_fired_sends_nothing() {
    let (_cluster, connection) = one_member().await;
    let (_, mut stream) = connection.session(None).await.unwrap();
    for read in [
        Read::AddWatch { path: "/".into(), recursive: true },
        Read::RemoveWatch { path: "/".into(), kind: WatchKind::Recursive },
        Read::Children { path: "/".into(), watch: true },
    ] {
        stream.ask(&Request::Read(read)).await.unwrap();
    }
    assert!(matches!(stream.ask(&create("/a")).await, Some(SessionMessage::Event(event)) if &*event.path == "/"));
    assert!(matches!(stream.next().await, Ok(SessionMessage::<Vec<String>>::Reply(..))));
    write(&mut stream, create("/b")).await;
}

#[tokio::test]
async fn credentials_too_large_to_replicate_are_refused_by_both_sides() {
    let (cluster, connection) = one_member().await;
    for credentials in [vec!["u".repeat(wire::MAX_CREDENTIAL_BYTES + 1)], vec!["u:p".into(); wire::MAX_CREDENTIALS + 1]]
    {
        let hello = wire::Hello { credentials, purpose: wire::Purpose::Session { timeout_ms: 4000, resume: None } };
        let mut stream = connection.stream(&[wire::frame(&wire::VERSION), wire::frame(&hello)].concat()).await;
        assert_eq!(stream.frames_until_end().await, 0);
    }
    let refused = rollcall_sdk::Client::connect(cluster.config().digest(&"u".repeat(600), "p")).await;
    assert!(matches!(refused, Err(rollcall_sdk::Error::Config(_))));
    assert_eq!(cluster.report(0).await.unwrap().sessions, 0);
}

#[tokio::test]
async fn a_resume_whose_count_of_writes_does_not_fit_is_told_expired() {
    let (_cluster, connection) = one_member().await;
    let (welcome, mut owner) = connection.session(None).await.unwrap();
    assert_eq!(connection.session(resume(welcome, 1)).await.err(), Some(wire::Refusal::Expired));
    assert!(matches!(owner.ask(&wire::Request::Ping).await, Some(wire::SessionMessage::Pong)));
}
