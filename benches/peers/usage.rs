//! What a process uses, from Linux's `/proc`.

/// The same on every Linux that Rollcall runs on.
const TICKS_PER_SECOND: f64 = 100.0;

fn read(process: u32, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{process}/{file}")).expect("the benchmark needs Linux's /proc")
}

/// Of all its threads, in user and system mode.
pub fn cpu_seconds(process: u32) -> f64 {
    let stat = read(process, "stat");
    let times = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

pub fn resident_bytes(process: u32) -> f64 {
    let status = read(process, "status");
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1).expect("a member has died");
    kibibytes.parse::<f64>().unwrap() * 1024.0
}
