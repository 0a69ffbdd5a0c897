#!/usr/bin/env bash
# Faults that need root: partitions, and disks that stall or fill. ONLY=PATTERN picks scenes.
# shellcheck source=tests/deploy/hosts.sh
source "$ROOT/tests/deploy/hosts.sh"

export ROLLCALL_INSECURE=true ROLLCALL_SERVERS=m1:7181,m2:7181,m3:7181
readonly TIMEOUT=3 SERVICE=com.acme.Stock
for id in 1 2 3; do add_host "m$id"; done
head -c 1000000 /dev/urandom >megabyte

# A process that waits for a frozen file system cannot be killed.
thaw() {
  for id in 1 2 3; do fsfreeze --unfreeze "disk$id" 2>/dev/null || true; done
}
trap thaw EXIT
trap 'exit 1' INT TERM HUP

# beside ID LOG COMMAND...: starts it in that member's network, until the scene ends.
beside() {
  nsenter --target "${holders[m$1]}" --net "${@:3}" >>"$logs/$2" 2>&1 &
  started+=($!)
}

# serve ID [FLAG...]
serve() {
  beside "$1" "$1.log" rollcall serve --id "$1" --data-dir "disk$1/data" --listen 0.0.0.0:7181 \
    --http-listen 0.0.0.0:7180 --cluster 1=m1:7191,2=m2:7191,3=m3:7191 --min-session-timeout ${TIMEOUT}s "${@:2}"
  members[$1]=$!
}

crash() {
  kill -KILL "$@" 2>/dev/null || true
  wait "$@" 2>/dev/null || true
}

# ask ID ARGUMENT...
ask() {
  rollcall --servers "m$1:7181" --keep-to-list "${@:2}"
}

all_serve() {
  eventually '3 of 3 serving' rollcall cluster status
  leader=$(rollcall cluster status --json | jq -e '.[] | select(.role == "leader") | .id')
  follower=$((leader % 3 + 1))
}

# found [FLAG...]
found() {
  for id in 1 2 3; do serve $id "$@"; done
  all_serve
}

# provide ID: a provider whose session starts on that member.
provide() {
  beside "$1" "provider$1.log" rollcall --servers "m$1:7181" register --session-timeout ${TIMEOUT}s "http://m$1:80/$SERVICE"
  eventually "m$1:80" rollcall providers $SERVICE
}

# fill ID MEBIBYTES: leaves that much free.
fill() {
  fallocate --length "$2MiB" "disk$1/spare" 2>/dev/null || (($2 == 0))
  refused 'No space left' dd if=/dev/zero of="disk$1/ballast" bs=4k oflag=append conv=notrunc,fsync
  rm -f "disk$1/spare"
  sync --file-system "disk$1"
}

# logged ID PATTERN
logged() {
  eventually "$2" cat "$logs/$1.log"
}

# A leader expires whom it must within a session timeout of its being able to, and a new session comes after that.
no_session_expired() {
  all_serve
  sleep $TIMEOUT
  says Created rollcall create /afterwards
  ! grep 'session timed out' "$logs"/[123].log || fail "a live session expired"
  for id in "$@"; do says "m$id:80" rollcall providers $SERVICE; done
}

# holds ID PATH...
holds() {
  for path in "${@:2}"; do
    ask "$1" get "$path" | head -c 1000000 | cmp - megabyte || fail "member $1 has lost $path"
  done
}

# scene NAME: runs that function, with a new ext4 disk for each member.
scene() {
  [[ $1 =~ ${ONLY:-.} ]] || return 0
  local began=$SECONDS
  logs=$LOGS/$1 started=() members=()
  mkdir "$logs"
  for id in 1 2 3; do
    truncate --size 80M "image$id"
    mkfs.ext4 -q -m 0 -b 4096 "image$id"
    mount --mkdir -o loop "image$id" "disk$id"
  done
  "$1"
  crash "${started[@]}"
  umount disk[123]
  rm image[123]
  echo "$1: $((SECONDS - began)) s"
}

a_consumer_that_is_cut_off_with_its_member_says_within_5_s_that_it_is_stale() {
  found
  for role in leader follower; do
    local member=${!role} cut_at said_at
    beside "$member" $role.log rollcall --servers "m$member:7181" providers $SERVICE --watch --json
    provide $((member % 3 + 1))
    logged $role '"event":"(listed|arrived)"'
    cut_at=$(date +%s%3N)
    on "m$member" nft -f - <<<'table inet cut {
      chain in { type filter hook input priority 0; iifname eth0 drop; }
      chain out { type filter hook postrouting priority 0; oifname eth0 drop; }
    }'
    logged $role '"event":"stale"'
    said_at=$(date +%s%3N --date "$(jq -rn 'first(inputs | select(.event == "stale")).time' "$logs/$role.log")")
    echo "cut off with the $role: stale after $((said_at - cut_at)) ms"
    ((cut_at < said_at && said_at - cut_at < 5000)) || fail "the consumer did not say in time that it is stale"

    beside $((member % 3 + 1)) meanwhile.log rollcall register "http://without-$role:80/$SERVICE"
    eventually "without-$role" ask $((member % 3 + 1)) providers $SERVICE
    on "m$member" nft delete table inet cut
    logged $role "\"event\":\"arrived\".*without-$role"
    logged $role '"event":"fresh"'
    all_serve
  done
}

a_leader_whose_disk_stalls_gives_up_the_lead_and_no_session_expires() {
  found
  for id in 1 2 3; do provide $id; done
  local stalled=$leader
  fsfreeze --freeze "disk$stalled"
  sleep $((3 * TIMEOUT)) &
  says Created ask "$follower" create /meanwhile
  logged "$stalled" 'disk has synced nothing'
  logged "$stalled" 'shedding sessions'
  says Created ask "$follower" create /under-another
  wait $!
  thaw
  no_session_expired 1 2 3
  says cZxid ask "$stalled" stat --json /under-another
}

nor_does_one_that_has_to_move_while_a_stalled_disk_holds_up_every_write() {
  found
  local lost=$follower
  provide "$lost"
  fsfreeze --freeze "disk$leader"
  crash "${members[lost]}"
  sleep $((3 * TIMEOUT))
  thaw
  serve "$lost"
  no_session_expired "$lost"
}

members_whose_disks_fill_lose_no_write_and_go_on_once_there_is_space() {
  found
  local full=("$leader" "$follower") writer
  for id in "${full[@]}"; do
    provide "$id"
    beside "$id" consumer.log rollcall --servers "m$id:7181" providers $SERVICE --watch
    fill "$id" 3
  done
  (for number in 1 2 3 4 5 6; do
    rollcall create --file megabyte "/n$number" && echo "/n$number" >>acknowledged || true
  done) >"$logs/writer.log" 2>&1 &
  writer=$!
  for id in "${full[@]}"; do
    logged "$id" "cannot (write|sync) $WORK/disk$id/data/log-0.*No space left on device.*until there is space"
    fill "$id" 0
    logged "$id" 'still waiting for space'
    says '^200' curl -so /dev/null -w '%{http_code}' "m$id:7180/healthz"
    says '^503' curl -so /dev/null -w '%{http_code}' "m$id:7180/readyz"
  done
  for id in "${full[@]}"; do rm "disk$id/ballast"; done
  no_session_expired "${full[@]}"
  wait $writer
  mapfile -t paths <acknowledged
  ((${#paths[@]} >= 3)) || fail "too few writes were acknowledged: ${paths[*]}"
  for id in 1 2 3; do holds $id "${paths[@]}"; done

  # Nor does a start on a full disk fail.
  crash "${members[1]}"
  printf torn >>"$(find disk1/data -name 'log-0*' | sort | tail -1)"
  fill 1 0
  serve 1
  logged 1 'log-doubt.*No space left on device'
  rm disk1/ballast
  all_serve
  holds 1 "${paths[@]}"
}

a_snapshot_that_does_not_fit_is_tried_again_and_stops_nobody() {
  found --snapshot-after 4MiB
  local builder=$leader receiver=$follower
  crash "${members[receiver]}"
  for number in 1 2 3 4; do says Created rollcall create --file megabyte /n$number; done
  fill "$builder" 5
  says Created rollcall create --file megabyte /n5
  logged "$builder" "cannot take a snapshot.*disk$builder/data/draft-snapshot-.*nearly full"
  says Created rollcall create /needs-that-member
  eventually '^0$' sh -c "ls disk$builder/data | grep -c snapshot"
  rm "disk$builder/ballast"
  eventually '^snapshot-' ls "disk$builder/data"

  # Until the log is trimmed, the member that is down would be sent that.
  while compgen -G "disk$builder/data/log-0*01" >/dev/null; do
    ((++number < 45)) || fail "the log is not trimmed"
    rollcall set --file megabyte /n1
  done
  fill "$receiver" 4
  serve "$receiver" --snapshot-after 4MiB
  logged "$receiver" "cannot take a snapshot from member.*disk$receiver/data/draft-snapshot-.*nearly full"
  eventually '^0$' sh -c "ls disk$receiver/data | grep -c snapshot"
  rm "disk$receiver/ballast"
  logged "$receiver" "caught up from the leader's snapshot"
  all_serve
  for id in 1 2 3; do holds $id /n{1..5}; done
  ! grep 'until there is space' "$logs"/[123].log || fail "a snapshot stopped a member"
}

# Member 1's disk is thin, and runs out of blocks beneath the file system. Writes succeed and their sync fails. Linux then
# takes the pages for written, so that a second sync would succeed.
a_failed_sync_is_not_tried_again_and_acknowledges_nothing() {
  umount disk1
  mount --mkdir -t tmpfs -o size=80M thin thin
  truncate --size 80M thin/image
  mkfs.ext4 -q -b 4096 -O ^has_journal -e continue thin/image
  mount -o loop thin/image disk1
  found
  says Created rollcall create --file megabyte /before
  holds 1 /before
  crash "${members[3]}"
  says Created ask 1 create /needs-member-1

  refused 'No space left' dd if=/dev/zero of=thin/ballast bs=64k
  ask 2 create --file megabyte /during >"$logs/writer.log" 2>&1 &
  local writer=$!
  logged 1 "cannot sync $WORK/disk1/data/log-0"
  crash "${members[1]}"
  logged 2 'shedding sessions'
  ! grep Created "$logs/writer.log" || fail "a write was acknowledged that only one member could sync"

  # This start sees what Linux has kept in memory.
  rm thin/ballast
  serve 1
  eventually Created ask 1 create --file megabyte /after
  local acknowledged=(/before /after)
  if wait $writer; then acknowledged+=(/during); fi

  # The next sees only the disk, and nobody else who has those writes.
  crash "${members[1]}" "${members[2]}"
  umount disk1
  mount -o loop thin/image disk1
  serve 1
  serve 3
  eventually Created ask 3 create /at-last
  for id in 1 3; do holds $id "${acknowledged[@]}"; done
  umount --lazy thin
}

scene a_consumer_that_is_cut_off_with_its_member_says_within_5_s_that_it_is_stale
scene a_leader_whose_disk_stalls_gives_up_the_lead_and_no_session_expires
scene nor_does_one_that_has_to_move_while_a_stalled_disk_holds_up_every_write
scene members_whose_disks_fill_lose_no_write_and_go_on_once_there_is_space
scene a_snapshot_that_does_not_fit_is_tried_again_and_stops_nobody
scene a_failed_sync_is_not_tried_again_and_acknowledges_nothing
