#!/usr/bin/env bash
# Members find each other by names that resolve only after they have started, and that move to other addresses.
# shellcheck source=tests/deploy/hosts.sh
source "$ROOT/tests/deploy/hosts.sh"

hosts=(one.example two.example three.example)

ask() {
  rollcall --insecure --servers "$1:7181" "${@:2}"
}

# serve ID
serve() {
  nsenter --target "${holders[${hosts[$1 - 1]}]}" --net --mount \
    rollcall serve --insecure --id "$1" --data-dir /var/lib/rollcall --listen 0.0.0.0:7181 \
    --cluster 1=one.example:7191,2=two.example:7191,3=three.example:7191 >>"$LOGS/$1.log" 2>&1 &
  members[$1]=$!
}

for host in "${hosts[@]}"; do add_host "$host"; done
names=$(<hosts) members=()
# The file is mounted on every host, so it is rewritten and never replaced.
grep -v three <<<"$names" >hosts
for id in 1 2 3; do serve $id; done
eventually 'waiting for member 3' cat "$LOGS/1.log"
eventually 'cannot resolve the name' cat "$LOGS/3.log"
echo "$names" >hosts
eventually '3 of 3 serving' ask one.example cluster status

for id in 1 2 3; do
  kill -KILL "${members[id]}"
  wait "${members[id]}" 2>/dev/null || true
  on "${hosts[id - 1]}" ip address flush dev eth0
  on "${hosts[id - 1]}" ip address add "192.0.2.10$id/24" dev eth0
  names=${names/192.0.2.$id /192.0.2.10$id }
  echo "$names" >hosts
  serve $id
  eventually '3 of 3 serving' ask "${hosts[id - 1]}" cluster status
done
eventually '^Created /moved' ask one.example create -s /moved
