use std::os::unix::fs::PermissionsExt;

use rollcall::security::Role;
use rollcall_sdk::BackupSource::Quorum;
use rollcall_sdk::{Acl, BackupError, Error, Permissions};
use rustix::process::Signal;

use super::*;

/// More than all the buffers between a member and a client that does not read.
async fn fill(client: &Client) {
    for number in 0..24 {
        client.create(format!("/big{number}")).data(vec![number; 1 << 20]).await.unwrap();
    }
}

#[tokio::test]
async fn a_file_is_private_and_replaced_only_on_request() {
    let (cluster, (home, file)) = (Cluster::start(1).await, scratch());
    assert!(output(backup(&cluster, &file)).await.starts_with("Saved 4 nodes of cluster 0x"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let before = files_in(home.path());
    cluster.client().await.create("/new").await.unwrap();
    assert_fails(backup(&cluster, &file), &["exists", "--overwrite"]).await;
    assert_fails(with(backup(&cluster, home.path()), "--overwrite"), &["not a regular file"]).await;
    assert_fails(backup(&cluster, &home.path().join("absent/backup")), &["cannot create", "absent/backup"]).await;
    assert_fails(with(backup(&Cluster::plan(1, &[]), &file), "--overwrite"), &["cannot connect"]).await;
    assert_eq!(files_in(home.path()), before);

    output(with(backup(&cluster, &file), "--overwrite")).await;
    assert_eq!((json(inspect(&file)).await["nodes"].as_u64(), files_in(home.path()).len()), (Some(5), 1));
}

#[tokio::test]
async fn an_interrupted_backup_leaves_no_file() {
    let (cluster, (home, file)) = (Cluster::start(1).await, scratch());
    // A member that never answers keeps the command waiting, though not for ever.
    cluster.nodes[0].process().signal(Signal::STOP);
    let is_empty = || home.path().read_dir().unwrap().next().is_none();
    eventually("a signal to come in time", async || {
        let mut process = Process::spawn(backup(&cluster, &file));
        until("a draft", || !is_empty() || !process.stderr().is_empty()).await;
        process.signal(Signal::TERM);
        let message = process.failure().await;
        assert!(is_empty());
        message.contains("interrupted").then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_backup_goes_through_a_pipe_and_fails_if_the_reader_leaves() {
    let (cluster, mut copy) = (Cluster::start(1).await, Cluster::plan(1, &[]));
    fill(&cluster.client().await).await;
    let (stdio, pipe) = (Path::new("-"), std::process::Stdio::piped);
    let mut writer = backup(&cluster, stdio).stdout(pipe()).spawn().unwrap();
    let mut reader = Process::spawn_reading(restore(stdio, &copy.nodes[0].data_dir()), writer.stdout.take().unwrap());
    assert!(reader.exit().await.success() && writer.wait().unwrap().success());
    copy.start_all().await;
    assert!(copy.client().await.get("/big23").await.unwrap().0 == vec![23; 1 << 20]);

    let mut writer = backup(&cluster, stdio).stdout(pipe()).stderr(pipe()).spawn().unwrap();
    drop(writer.stdout.take());
    let ended = writer.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("cannot write standard output"));
}

#[tokio::test]
async fn readers_that_pause_hold_up_nothing_and_keep_their_point_in_time() {
    let (cluster, (_home, file)) = (Cluster::start(1).await, scratch());
    let client = cluster.client().await;
    fill(&client).await;
    let mut paused = Vec::new();
    for _ in 0..4 {
        paused.push(Backup::take(cluster.config()).await.unwrap());
    }
    within("a write", client.delete("/big9")).await.unwrap();
    assert!(matches!(Backup::take(cluster.config()).await, Err(Error::Backup(BackupError::Busy))));

    paused.truncate(1);
    download(paused.remove(0), &file).await;
    assert_eq!(json(inspect(&file)).await["nodes"], 28);
    let later = eventually("a free turn", async || Backup::take(cluster.config()).await.ok()).await;
    assert_eq!(later.summary().nodes, 27);
}

#[tokio::test]
async fn without_certificates_a_backup_shows_no_more_than_the_acls_do() {
    let (cluster, (home, file)) = (Cluster::start(1).await, scratch());
    let owner = Client::connect(cluster.config().digest("ann", "secret")).await.unwrap();
    let private = Acl::creator(Permissions::ALL);
    owner.create("/a-session").ephemeral().acl([private.clone()]).await.unwrap();
    owner.create("/hashes").acl([private.clone(), Acl::anyone(Permissions::READ)]).await.unwrap();
    owner.create("/data").data("x").acl([private]).await.unwrap();

    assert_fails(backup(&cluster, &file), &["\"/data\"", "--digest"]).await;
    assert_fails(with(backup(&cluster, &file), "--digest=ann:wrong"), &["\"/data\""]).await;
    owner.set_acl("/data", [Acl::anyone(Permissions::READ)]).await.unwrap();
    assert_fails(backup(&cluster, &file), &["\"/hashes\""]).await;
    assert_eq!(files_in(home.path()).len(), 0);
    assert!(output(with(backup(&cluster, &file), "--digest=ann:secret")).await.starts_with("Saved 6 nodes"));
}

#[tokio::test]
async fn with_certificates_only_an_operator_gets_a_backup() {
    let authority = Authority::new();
    let cluster = authority.cluster(1).await;
    cluster.client().await.create("/own").acl([Acl::creator(Permissions::ALL)]).await.unwrap();
    assert!(matches!(Backup::take(cluster.config()).await, Err(Error::Backup(BackupError::NotOperator))));
    let operator = holding(cluster.config(), &authority.issue(Role::Operator, "olga"));
    assert_eq!(Backup::take(operator).await.unwrap().summary().nodes, 5);
}

#[tokio::test]
async fn with_the_quorum_gone_a_survivor_gives_what_it_has_and_says_so() {
    let (mut cluster, (home, file)) = (Cluster::start(3).await, scratch());
    cluster.client_of(2).await.create("/kept").data("1").await.unwrap();
    assert_eq!(Backup::take_even_if_stale(cluster.config()).await.unwrap().summary().source, Quorum);
    cluster.nodes[..2].iter_mut().for_each(Node::wipe);
    assert_fails(backup(&cluster, &file), &["no quorum", "--allow-stale"]).await;
    assert_warns(with(backup(&cluster, &file), "--allow-stale"), "member 3 had no quorum").await;

    let (survivor, offline) = (cluster.nodes[2].data_dir(), home.path().join("offline"));
    let from_directory = || with(with(command("backup --data-dir"), &survivor), &offline);
    assert_fails(from_directory(), &["a server holds"]).await;
    cluster.kill_all();
    assert_warns(from_directory(), "member 3 was stopped").await;

    for file in [file, offline] {
        let mut copy = Cluster::plan(1, &[]);
        assert_warns(restore(&file, &copy.nodes[0].data_dir()), "may lack acknowledged writes").await;
        copy.start_all().await;
        assert_eq!(copy.client().await.get("/kept").await.unwrap().0, "1");
    }
}
