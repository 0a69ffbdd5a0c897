#!/usr/bin/env bash
# Starts members with what Compose makes of deploy/compose.yaml.
# shellcheck source=tests/deploy/containers.sh
source "$ROOT/tests/deploy/containers.sh"

# service NAME FILTER
service() {
  jq -r ".services.$1 | $2" compose.json
}

run_documented 'cert ca'
run_documented deploy/certs
docker-compose --file deploy/compose.yaml config --format json >compose.json
mapfile -t names < <(jq -r '.services | keys[]' compose.json)

for name in "${names[@]}"; do
  add_container "$name"
  refused 'insecure' inside "$name" "$entrypoint" serve --data-dir "$volume/refused"
  on "$name" rm -rf "$volume/refused"
  service "$name" '.environment | to_entries[] | "\(.key)=\(.value)"' >>"$name.env"
  says "^$volume$" service "$name" ".volumes[] | select(.type == \"volume\" and .source == \"$name\").target"
  service "$name" '.volumes[] | select(.type == "bind") | .source, .target' | {
    read -r source
    read -r target
    on "$name" mount --mkdir --bind --read-only "$source" "$target"
  }
  mapfile -t command < <(service "$name" '.command // [] | .[]')
  start "$name" "${command[@]}"
done

for name in "${names[@]}"; do
  mapfile -t check < <(service "$name" '.healthcheck.test[1:][]')
  eventually '3 of 3 serving' inside "$name" "${check[@]}"
  read -ra ports <<<"$(image EXPOSE) $(service "$name" '[.ports[] | "\(.target)/\(.protocol)"] | join(" ")')"
  listens "$name" "${ports[@]}"
done
shop=(rollcall --servers "one,two,three" --tls-ca rollcall-certs/ca.pem)
says /written "${shop[@]}" --tls-cert rollcall-certs/shop.pem --tls-key rollcall-certs/shop.key create /written
refused certificate "${shop[@]}" ls /
