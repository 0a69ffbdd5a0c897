#!/usr/bin/env bash
# Installs Rollcall outside the checkout, from git and from its packages, and builds a new crate on the SDK.
# shellcheck source=tests/deploy/common.sh
source "$ROOT/tests/deploy/common.sh"

# One unoptimised build of the dependencies serves all three. Those of `cargo test` have other features.
export CARGO_TARGET_DIR=$OUT/build CARGO_INCREMENTAL=0
quick=(--config 'profile.dev.package."*".opt-level=0' --config profile.dev.debug=false)
server_only=(axum clap crossterm hyper include_dir mimalloc openraft rcgen rustyline utoipa x509-parser)
repository=$WORK/rollcall-$$
server=

clean_up() {
  [[ -z $server ]] || kill "$server"
  rm -rf "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"rollcall-$$"-*
}
trap clean_up EXIT

# serves PREFIX: that installation is a registry for the new crate, and has the monitor with all its files.
serves() {
  local rollcall=$1/bin/rollcall monitor servers file
  "$rollcall" serve --data-dir "$1/data" --listen 127.0.0.1:0 --zk-listen off --http-listen 127.0.0.1:0 >"$1.log" 2>&1 &
  server=$!
  eventually '; serving' cat "$1.log"
  servers=$(awk '$1 == "Clients" { print $2 }' "$1.log")
  monitor=$(awk '$1 == "Monitor" { print $2 }' "$1.log")

  says '^127.0.0.1:8080$' "$CARGO_TARGET_DIR/debug/newcomer" "$servers"
  says 'com.acme.Stock' "$rollcall" --servers "$servers" history
  says 'com.acme.Stock' curl -fsS --noproxy '*' "${monitor}api/v1/history"
  curl -fsS --noproxy '*' "$monitor" | cmp - "$ROOT/web/page/index.html"
  while read -r file; do
    curl -fsS --noproxy '*' "$monitor$file" | cmp - "$ROOT/web/page/$file"
  done < <(git -C "$ROOT/web/page" ls-files)

  kill "$server"
  wait "$server"
  server=
}

cd "$WORK"
copy_sources "$repository"
git -C "$repository" init --quiet
git -C "$repository" add .
git -C "$repository" -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --quiet -m Sources

# Installing from the packages is their verification.
(cd "$repository" && cargo package --quiet --workspace --locked --no-verify --target-dir "$WORK/packed")
for crate in packed/package/*.crate; do tar -xf "$crate"; done
mv rollcall-sdk-*/ sdk
mv rollcall-*.*/ package
[[ -s sdk/LICENSE && -s package/LICENSE ]] || fail "a package lacks the licence"
unwanted=$(find package sdk -name node_modules -o -name fixtures -o -path package/tests)
[[ -z $unwanted ]] || fail "the packages hold $unwanted"

cargo install --locked --debug "${quick[@]}" --root from-git --git "file://$repository" rollcall
# The packaged SDK stands in for the published one.
cargo install --locked --debug "${quick[@]}" --root from-package --path package \
  --config "patch.crates-io.rollcall-sdk.path='$WORK/sdk'"

cargo new --quiet --vcs none newcomer
cat >>newcomer/Cargo.toml <<'END'
rollcall-sdk = { path = "../sdk" }
tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
END
cat >newcomer/src/main.rs <<'END'
#[tokio::main]
async fn main() -> Result<(), rollcall_sdk::Error> {
    let registry = rollcall_sdk::Registry::connect(std::env::args().nth(1).unwrap().as_str()).await?;
    let _provider = registry.provider("com.acme.Stock", "127.0.0.1:8080").await?;
    let stock = registry.subscribe("com.acme.Stock").await?;
    println!("{}", stock.pick().unwrap().address());
    Ok(())
}
END
# The same versions, so that today's releases of other crates cannot fail the test.
cp package/Cargo.lock newcomer
cargo build "${quick[@]}" --manifest-path newcomer/Cargo.toml
cargo tree --prefix none --manifest-path newcomer/Cargo.toml >newcomer.tree
cargo tree --prefix none --edges normal --locked --manifest-path "$repository/Cargo.toml" >server.tree
for name in rollcall "${server_only[@]}"; do
  grep -q "^$name v" server.tree || fail "the server no longer uses $name: update this list"
  ! grep "^$name v" newcomer.tree || fail "the SDK brings in $name"
done

rm -rf "$repository" package sdk
clean_up
serves "$WORK/from-git"
serves "$WORK/from-package"
