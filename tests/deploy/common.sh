# shellcheck shell=bash
# What every suite uses. `run` provides ROOT, OUT, SERVER and a WORK directory that it removes afterwards.
set -euo pipefail
shopt -s inherit_errexit

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# says PATTERN COMMAND...: the command succeeds, and prints a match.
says() {
  local pattern=$1 output
  shift
  output=$("$@" 2>&1) || fail "$*: status $?: $output"
  grep -qE -- "$pattern" <<<"$output" || fail "$*: no '$pattern' in: $output"
}

# refused PATTERN COMMAND...: the command fails, for that reason.
refused() {
  local pattern=$1 output
  shift
  output=$("$@" 2>&1) && fail "$*: was not refused: $output"
  grep -qE -- "$pattern" <<<"$output" || fail "$*: no '$pattern' in: $output"
}

# eventually PATTERN COMMAND...: repeats the command until it prints a match.
eventually() {
  local pattern=$1 deadline=$((SECONDS + 120)) output
  shift
  until output=$("$@" 2>&1 || true) && grep -qE -- "$pattern" <<<"$output"; do
    ((SECONDS < deadline)) || fail "$*: never printed '$pattern', but: $output"
    sleep 0.1
  done
}

# documented PAGE PATTERN: the one shell block of that page which has a match.
documented() {
  awk -v pattern="$2" '
    /^```sh$/ { inside = 1; block = ""; next }
    /^```$/ { if (inside && block ~ pattern) { printf "%s", block; found++ } inside = 0 }
    inside { block = block $0 "\n" }
    END { exit found != 1 }' "$ROOT/docs/$1" || fail "docs/$1 must have exactly one block with '$2'"
}

# copy_sources DIR: the files that a commit of the working tree would hold.
copy_sources() {
  mkdir -p "$1"
  git -C "$ROOT" ls-files -z --cached --others --exclude-standard |
    tar -C "$ROOT" --null --files-from - --ignore-failed-read -c | tar -C "$1" -x
}
