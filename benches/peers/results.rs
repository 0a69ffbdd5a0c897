//! What was measured, kept in one JSON file for each contender.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::{AddAssign, Sub};
use std::path::PathBuf;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Name {
    Native,
    ZkPort,
    Zookeeper,
    Etcd,
}

/// In the order in which they run: those that restart members come after those that need them warm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
pub enum Row {
    #[value(name = "register-64x16")]
    Register64x16,
    #[value(name = "register-64x1")]
    Register64x1,
    #[value(name = "register-1x1")]
    Register1x1,
    Get,
    List,
    #[value(name = "replace-1")]
    Replace1,
    #[value(name = "replace-200")]
    Replace200,
    LeaderKilled,
    LeaderFrozen,
    Memory,
    Restart,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Figure {
    PerSecond,
    MedianSeconds,
    P99Seconds,
    Seconds,
    WholeClusterSeconds,
    Bytes,
}

/// In seconds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cpu {
    /// The three together.
    pub servers: f64,
    pub load: f64,
}

impl Sub for Cpu {
    type Output = Cpu;

    fn sub(self, earlier: Cpu) -> Cpu {
        Cpu { servers: self.servers - earlier.servers, load: self.load - earlier.load }
    }
}

impl AddAssign for Cpu {
    fn add_assign(&mut self, more: Cpu) {
        self.servers += more.servers;
        self.load += more.load;
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Measurement {
    /// One for each round.
    pub samples: BTreeMap<Figure, Vec<f64>>,
    /// What `operations` took; both are zero in a row that has none.
    pub cpu: Cpu,
    pub operations: usize,
    /// The leader changed with no fault.
    pub needless_election: bool,
}

impl Measurement {
    pub fn add(&mut self, figure: Figure, sample: f64) {
        self.samples.entry(figure).or_default().push(sample);
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub time: String,
    /// None if it could not be installed.
    pub version: Option<String>,
    pub outcome: Result<Measurement, String>,
    /// It comes from this run.
    #[serde(skip)]
    pub is_new: bool,
}

pub struct Results {
    /// They only show that the benchmark works, so they are kept apart.
    pub is_trial: bool,
    directory: PathBuf,
    records: BTreeMap<Name, BTreeMap<Row, Record>>,
}

impl Results {
    pub fn load(is_quick: bool) -> Results {
        let is_trial = is_quick || cfg!(debug_assertions);
        let directory = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("target/peers");
        let directory = directory.join(if is_trial { "trials" } else { "results" });
        let mut results = Results { is_trial, directory, records: BTreeMap::new() };
        for &name in Name::value_variants() {
            let file = results.file(name);
            let records = match std::fs::read(&file) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
                json => json.and_then(|json| Ok(serde_json::from_slice(&json)?)),
            };
            results.records.insert(name, records.unwrap_or_else(|error| panic!("{}: {error}", file.display())));
        }
        results
    }

    fn file(&self, name: Name) -> PathBuf {
        self.directory.join(name.to_possible_value().unwrap().get_name()).with_extension("json")
    }

    pub fn record(&mut self, name: Name, row: Row, version: Option<String>, outcome: Result<Measurement, String>) {
        let time = jiff::Timestamp::now().strftime("%F %R UTC").to_string();
        self.records.entry(name).or_default().insert(row, Record { time, version, outcome, is_new: true });
        std::fs::create_dir_all(&self.directory).unwrap();
        std::fs::write(self.file(name), serde_json::to_vec_pretty(&self.records[&name]).unwrap()).unwrap();
    }

    pub fn get(&self, name: Name, row: Row) -> Option<&Record> {
        self.records[&name].get(&row)
    }

    pub fn of(&self, name: Name) -> impl Iterator<Item = (Row, &Record)> {
        self.records[&name].iter().map(|(row, record)| (*row, record))
    }

    pub fn new_records(&self) -> impl Iterator<Item = &Record> {
        self.records.values().flat_map(BTreeMap::values).filter(|record| record.is_new)
    }
}
