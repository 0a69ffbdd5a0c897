#!/usr/bin/env bash
# Three hosts form a secured cluster by the commands in docs/operations.md, and each port keeps out whom it should.
# shellcheck source=tests/deploy/hosts.sh
source "$ROOT/tests/deploy/hosts.sh"

hosts=(one.example two.example three.example)
certs=rollcall-certs

logs() {
  local host
  (($#)) || set -- "${hosts[@]}"
  for host; do on "$host" cat /var/log/rollcall; done
}

# on_host HOST PATTERN [VARIABLE=VALUE...]: runs that block of the page among the files that were copied there.
on_host() {
  local block
  block=$(documented operations.md "$2")
  on "$1" env -C "for-$1" HOST="$1" "${@:3}" bash -euc "$block"
}

# as NAME ARGUMENT...: the command line with NAME's certificate, or with none for "nobody".
as() {
  local identity=(--tls-cert "$certs/$1.pem" --tls-key "$certs/$1.key")
  [[ $1 != nobody ]] || identity=()
  env -u ROLLCALL_TLS_CERT -u ROLLCALL_TLS_KEY rollcall "${identity[@]}" "${@:2}"
}

# knock PORT HOST [NAME]
knock() {
  "$OUT/venv/bin/python" "$ROOT/tests/deploy/knock.py" "$1" "$2" $certs/ca.pem ${3:+"$certs/$3.pem" "$certs/$3.key"}
}

# https HOST PATH [CURL_ARGUMENT...]: prints the body, and then the status on a line of its own.
https() {
  curl -sS --cacert $certs/ca.pem --write-out '\n%{http_code}\n' "${@:3}" "https://$1:7180$2"
}

all_serve() {
  eventually '3 of 3 serving' rollcall cluster status
}

found_cluster() {
  local id=0 host
  run_documented 'cert ca'
  run_documented 'for host in one.example'
  for host in "${hosts[@]}"; do
    add_host "$host"
    mkdir "for-$host"
    ln bin/rollcall deploy/rollcall.service $certs/ca.pem "$certs/member-$host".* "for-$host"
    on_host "$host" useradd ID=$((++id))
  done
  for host in "${hosts[@]}"; do eventually '; serving' logs "$host"; done
  run_documented 'export ROLLCALL_SERVERS'
  all_serve
}

# An authority that is not Rollcall's signs the requests that the manual gives.
make_outsiders() {
  local name
  mkdir outside
  (
    cd outside
    openssl req -x509 -newkey rsa:2048 -noenc -keyout ca.key -out ca.pem -subj /CN=Outside
    openssl genpkey -algorithm RSA -out ann.key
    eval "$(documented security.md 'openssl req')"
    HOST=three.example run_documented 'openssl req'
    for name in ann member; do
      openssl x509 -req -in $name.csr -CA ca.pem -CAkey ca.key -copy_extensions copy -out "../$certs/outside-$name.pem" \
        -extfile <(echo basicConstraints=CA:false)
      cp $name.key "../$certs/outside-$name.key"
    done
  ) 2>>"$LOGS/operator.log"
}

check_native_port() {
  local at=(--servers "$1" --keep-to-list)
  refused certificate as nobody "${at[@]}" services
  refused certificate as outside-ann "${at[@]}" services
  says locked as shop "${at[@]}" ls /
  refused operator as shop "${at[@]}" expiry pause --for 1s
  says . as ann "${at[@]}" expiry resume
}

check_members_port() {
  says '^closed: .*no certificates' knock members "$1"
  says '^closed: .*UnknownIssuer' knock members "$1" outside-member
  says '^closed: .*members only' knock members "$1" shop
  says '^closed: .*members only' knock members "$1" ann
  says '^let in' knock members "$1" member-two.example
}

check_zookeeper_port() {
  says '^SessionClosedRequireAuth' knock zookeeper "$1"
  says '^closed' knock zookeeper "$1" outside-ann
  eventually 'refused a ZooKeeper client .*UnknownIssuer' logs "$1"
  says '^NoAuth' knock zookeeper "$1" shop
  says '^let in' knock zookeeper "$1" ann
}

check_http_port() {
  local order=(/api/v1/expiry --header 'Content-Type: application/json' --data '{"pause_ms": 0}')
  says '^401$' https "$1" /api/v1/services
  says '^401$' https "$1" /metrics --oauth2-bearer wrong
  says '^401$' https "$1" /api/v1/services --cert $certs/outside-ann.pem --key $certs/outside-ann.key
  says '^200$' https "$1" /api/v1/services --oauth2-bearer "$viewer"
  says '^403$' https "$1" "${order[@]}" --oauth2-bearer "$viewer"
  says '^200$' https "$1" "${order[@]}" --oauth2-bearer "$operator"
  says '^ready$' curl -fsS "http://$1:7180/readyz"
}

check_clients_cannot_run_the_cluster() {
  refused operator as shop cluster add 4 four.example:7182
  refused operator as shop cluster remove 3
  refused operator as shop cluster transfer
  refused operator as shop backup stolen
  refused operator as shop token issue mine --role operator
  refused rollcall-member timeout 60 rollcall serve --id 4 --cluster 4=192.0.2.254:7182 --join \
    --tls-cert $certs/shop.pem --tls-key $certs/shop.key
  all_serve
}

check_a_flood_of_refusals() {
  local started=$SECONDS lines
  [[ $(https two.example '/metrics?[1-500]' | grep -c '^401$') == 500 ]] || fail "the flood was not refused"
  lines=$(logs two.example | grep -c 'refused an HTTP request')
  ((lines <= 10 * ((SECONDS - started) / 10 + 3))) || fail "500 refusals made $lines lines"
}

check_an_expiry() {
  rollcall register --session-timeout 4s http://192.0.2.254:8080/com.acme.Stock >/dev/null &
  eventually 192.0.2.254:8080 rollcall providers com.acme.Stock
  kill -KILL $!
  wait $! 2>/dev/null || true
  eventually 'session timed out.* client=192.0.2.254 by="CN=ann.* ephemeral_nodes=1' logs
}

leader() {
  local host
  for _ in {1..100}; do
    host=$(rollcall cluster status --json | jq -r 'map(select(.role == "leader"))[0].peer_address // ""') || true
    [[ -z $host ]] || break
    sleep 0.2
  done
  [[ -n $host ]] || fail "no member leads"
  echo "${host%:*}"
}

# The third member comes back with the outside authority's certificate.
check_a_rolling_restart_and_a_new_authority() {
  local host
  for host in "${hosts[@]}"; do on "$host" tee -a /etc/rollcall/ca.pem <outside/ca.pem >/dev/null; done
  for host in "${hosts[@]}"; do eventually 'reloaded the certificates' logs "$host"; done
  cat outside/ca.pem >>$certs/ca.pem
  says . as outside-ann expiry resume
  on three.example cp $certs/outside-member.pem /etc/rollcall/member.pem
  on three.example cp $certs/outside-member.key /etc/rollcall/member.key
  for host in "${hosts[@]}"; do
    on_host "$host" 'systemctl restart'
    all_serve
  done
  says '^kept$' rollcall --servers three.example --keep-to-list get /locked
}

check_failures() {
  local first second
  # On a busy machine the leader may count as silent before the news comes that its process is gone.
  for _ in {1..10}; do
    first=$(leader)
    on "$first" systemctl kill --signal KILL rollcall
    eventually '2 of 3 serving' rollcall cluster status
    eventually ' leader ' rollcall cluster status
    [[ $(logs) != *'is gone; calling an election'* ]] || break
    on "$first" systemctl start rollcall
    all_serve
  done
  second=$(leader)
  on "$second" systemctl stop rollcall
  eventually 'shedding sessions' logs
  on "$first" systemctl start rollcall
  on "$second" systemctl start rollcall
  all_serve
}

check_the_page_names_real_messages_and_metrics() {
  local page=$ROOT/docs/operations.md metrics messages name
  metrics=$(sed -n '/^## Alerts/,/^## The log/p' "$page" | grep -oE 'rollcall_[a-z_]+')
  for name in $metrics; do says "^# TYPE $name " https one.example /metrics --oauth2-bearer "$viewer"; done
  messages=$(sed -n '/^## The log/,/^## How/p' "$page" | awk -F'`' '/^\|/ && NF > 1 { print $2 }' | grep .)
  while read -r name; do says "${name// N/ [0-9]}" logs; done <<<"$messages"
}

trap 'for host in "${!holders[@]}"; do logs "$host" >"$LOGS/$host.log"; done' EXIT
found_cluster
make_outsiders
rollcall create /locked kept ip:192.0.2.99:r >/dev/null
viewer=$(rollcall token issue prometheus)
operator=$(rollcall token issue ann --role operator)
checks=()
for host in "${hosts[@]}"; do
  for port in native members zookeeper http; do "check_${port}_port" "$host"; done &
  checks+=($!)
done
for check in "${checks[@]}"; do wait "$check"; done
check_clients_cannot_run_the_cluster
check_a_flood_of_refusals
check_an_expiry
check_a_rolling_restart_and_a_new_authority
check_failures
check_the_page_names_real_messages_and_metrics
