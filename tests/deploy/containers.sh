# shellcheck shell=bash
# Runs the program on a test host as deploy/Dockerfile's last stage says, in place of an engine.
# shellcheck source=tests/deploy/hosts.sh
source "$ROOT/tests/deploy/hosts.sh"

image() {
  tac "$ROOT/deploy/Dockerfile" | sed '/^FROM/q' | tac | sed -n "s/^$1 //p"
}

user=$(image USER)
entrypoint=$(image ENTRYPOINT | jq -er '.[]')
volume=$(image VOLUME | jq -er '.[]')

# add_container NAME [ALIAS...]
add_container() {
  add_host "$@"
  on "$1" ln -s "$WORK/bin/rollcall" "$entrypoint"
  on "$1" install -d -o "${user%:*}" "$volume"
  image ENV >"$1.env"
}

# inside NAME COMMAND...: with the variables in NAME.env.
inside() {
  local variables
  mapfile -t variables <"$1.env"
  on "$1" setpriv --reuid "${user%:*}" --regid "${user#*:}" --clear-groups --no-new-privs --bounding-set -all \
    env -i -C / PATH=/usr/local/bin "${variables[@]}" "${@:2}"
}

# start NAME [ARGUMENT...]
start() {
  local arguments=("${@:2}")
  ((${#arguments[@]})) || mapfile -t arguments < <(image CMD | jq -r '.[]')
  inside "$1" "$entrypoint" "${arguments[@]}" >>"$LOGS/$1.out" 2>>"$LOGS/$1.log" &
}

# listens NAME PORT/PROTOCOL...: on an address that others can reach.
listens() {
  local port
  for port in "${@:2}"; do
    says "(0\.0\.0\.0|192\.0\.2\.[0-9]+):${port%/*} " on "$1" ss --listening --numeric "--${port#*/}"
  done
}
