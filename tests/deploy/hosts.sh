# shellcheck shell=bash
# Hosts on one bridge, inside the namespaces that `run` has made. The script itself is the operator's machine.
# shellcheck source=tests/deploy/common.sh
source "$ROOT/tests/deploy/common.sh"

(($$ == 1)) || fail "start this through tests/deploy/run"
declare -A holders=()
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

ip link set lo up
ip link add lan type bridge
ip address add 192.0.2.254/24 dev lan
ip link set lan up

chmod 755 "$WORK"
cd "$WORK"
mkdir bin deploy
cp "$ROOT"/deploy/{*.yaml,*.service} deploy
cp "$SERVER" "$ROOT/tests/deploy/systemctl" bin
[[ -e bin/rollcall ]] || mv "bin/${SERVER##*/}" bin/rollcall
PATH=$WORK/bin:$PATH
echo '127.0.0.1 localhost' >hosts
mount --bind hosts /etc/hosts

# on HOST COMMAND...
on() {
  nsenter --target "${holders[$1]}" --net --mount --wdns="$WORK" "${@:2}"
}

# add_host NAME [ALIAS...]: it has its own network, /etc, /var and /usr/local/bin, and can write nowhere else.
add_host() {
  local number=$((${#holders[@]} + 1))
  echo "192.0.2.$number $*" >>hosts
  unshare --net --mount sleep infinity &
  holders[$1]=$!
  eventually '^sleep$' cat "/proc/$!/comm"
  ip link add "host$number" master lan up type veth peer name eth0 netns "$!"
  on "$1" bash -e <<END
ip link set lo up
ip address add 192.0.2.$number/24 dev eth0
ip link set eth0 up
mount -t tmpfs -o mode=755 none /var
mkdir /var/lib /var/log /var/upper /var/work
mount -t overlay -o lowerdir=/etc,upperdir=/var/upper,workdir=/var/work none /etc
mount --bind "$WORK/hosts" /etc/hosts
mount -t tmpfs -o mode=755 none /usr/local/bin
mount -o remount,bind,ro /
END
}

# run_documented PATTERN: runs that block of docs/operations.md here.
run_documented() {
  local block
  block=$(documented operations.md "$1")
  eval "$block" >>"$LOGS/operator.log"
}

sudo() {
  "$@"
}
