//! The monitor's page is compiled into the program, so a new file in it must cause a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=web/page");
}
