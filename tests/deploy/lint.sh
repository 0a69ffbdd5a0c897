#!/usr/bin/env bash
# What can be checked without starting a member.
# shellcheck source=tests/deploy/common.sh
source "$ROOT/tests/deploy/common.sh"

cd "$ROOT"
shellcheck --external-sources tests/deploy/{run,systemctl,*.sh}

# It wants the program to exist, and only warns of a key that it does not know.
sed 's|/usr/local/bin/rollcall|/bin/true|' deploy/rollcall.service >"$WORK/rollcall.service"
complaints=$(systemd-analyze verify "$WORK/rollcall.service" 2>&1) || fail "$complaints"
! grep rollcall <<<"$complaints" || fail "systemd has complaints about the unit"
says 'Overall exposure' systemd-analyze security --offline=true --threshold=15 "$WORK/rollcall.service"

version=$(cargo pkgid | sed 's/.*[#@]//')
! grep -E 'rollcall:[0-9]' deploy/{Dockerfile,*.yaml} docs/operations.md | grep -vF "rollcall:$version" ||
  fail "these images are not of release $version"
says "^FROM rust:$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)-" cat deploy/Dockerfile

# The image's context is a whole workspace, with all the code that is packaged.
mkdir "$WORK/context"
sed -n 's/^!//p' .dockerignore | xargs cp -a --parents --target-directory "$WORK/context"
says rollcall-sdk cargo tree --locked --depth 1 --manifest-path "$WORK/context/Cargo.toml"
cargo package --quiet --list --allow-dirty | grep -vE '\.md$|^examples/|^\.cargo_vcs_info|\.orig$' |
  while read -r file; do [[ -e $WORK/context/$file ]] || fail ".dockerignore leaves out $file"; done
