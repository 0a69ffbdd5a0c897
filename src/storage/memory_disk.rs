//! A disk for tests that fails on demand, loses unsynced data, and runs background jobs only when told to.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, IoSlice};
use std::ops::Range;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::{Disk, DiskFile, Space};

/// SplitMix64, so that a seed means the same whatever the version of a library.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % bound
    }

    pub fn bytes(&mut self, length: u64) -> Vec<u8> {
        (0..length).map(|_| self.below(256) as u8).collect()
    }
}

/// For every position: the file cut off there, and the file with that byte flipped.
pub fn damaged_copies(original: &[u8]) -> impl Iterator<Item = (usize, Vec<u8>)> {
    (0..original.len()).flat_map(|position| {
        let mut flipped = original.to_vec();
        flipped[position] ^= 0xff;
        [(position, original[..position].to_vec()), (position, flipped)]
    })
}

#[derive(Default)]
struct Faults {
    changes: u64,
    failing_changes: Range<u64>,
}

#[derive(Default)]
struct Contents {
    written: Vec<u8>,
    synced: Vec<u8>,
    /// Where the two may differ, apart from their lengths.
    dirty: Vec<Range<usize>>,
}

impl Contents {
    /// Any prefix of what was not synced survives, perhaps with a hole where a page never arrived.
    fn after_crash(&self, random: &mut Random) -> Vec<u8> {
        let Some(unsynced) = self.written.strip_prefix(&self.synced[..]) else {
            // A cut is kept or lost, and so is each sector that was overwritten.
            let versions = [&self.synced, &self.written];
            let mut left = versions[random.below(2) as usize].clone();
            for (number, sector) in left.chunks_mut(32).enumerate() {
                let kept = versions[random.below(2) as usize].get(32 * number..).unwrap_or_default();
                let length = kept.len().min(sector.len());
                sector[..length].copy_from_slice(&kept[..length]);
            }
            return left;
        };
        let kept = if random.below(3) == 0 { unsynced.len() } else { random.below(unsynced.len() as u64 + 1) as usize };
        let mut tail = unsynced[..kept].to_vec();
        if random.below(2) == 0 {
            let start = random.below(kept as u64 + 1) as usize;
            tail.iter_mut().skip(start.saturating_sub(16)).take(32).for_each(|byte| *byte = 0);
        }
        [&self.synced[..], &tail].concat()
    }
}

#[derive(Clone)]
struct MemoryFile {
    contents: Arc<Mutex<Contents>>,
    faults: Arc<Mutex<Faults>>,
}

#[derive(Default)]
pub struct MemoryDisk {
    files: Mutex<BTreeMap<String, MemoryFile>>,
    synced_files: Mutex<BTreeMap<String, MemoryFile>>,
    faults: Arc<Mutex<Faults>>,
    jobs: Mutex<VecDeque<Box<dyn FnOnce() + Send>>>,
}

impl MemoryDisk {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    fn holding(files: impl Iterator<Item = (String, Vec<u8>)>) -> Arc<Self> {
        let disk = Self::new();
        for (name, written) in files {
            let contents = Arc::new(Mutex::new(Contents { synced: written.clone(), written, dirty: Vec::new() }));
            disk.files.lock().insert(name, MemoryFile { contents, faults: disk.faults.clone() });
        }
        disk.sync_directory().unwrap();
        disk
    }

    /// A copy in which one file has other contents.
    pub fn with_file(&self, name: &str, contents: Vec<u8>) -> Arc<Self> {
        let files = self.list().unwrap().into_iter().map(|name| (name.clone(), self.contents(&name)));
        Self::holding(files.chain([(name.to_owned(), contents)]))
    }

    /// What a power cut might leave. Each unsynced change of a name is kept or lost on its own.
    pub fn crash(&self, random: &mut Random) -> Arc<Self> {
        self.drop_jobs();
        self.after_power_cut(random)
    }

    /// The same, while this disk goes on.
    pub fn after_power_cut(&self, random: &mut Random) -> Arc<Self> {
        let views = [self.files.lock().clone(), self.synced_files.lock().clone()];
        let names: std::collections::BTreeSet<_> = views.iter().flat_map(BTreeMap::keys).collect();
        Self::holding(names.into_iter().filter_map(|name| {
            let file = views[random.below(2) as usize].get(name)?;
            Some((name.clone(), file.contents.lock().after_crash(random)))
        }))
    }

    /// What killing the process leaves: all that was written, and no more of it durable than before.
    pub fn kill_process(&self) {
        self.drop_jobs();
        self.faults.lock().failing_changes = 0..0;
    }

    /// Dropping one may queue another.
    fn drop_jobs(&self) {
        let next = || self.jobs.lock().pop_front();
        while next().is_some() {}
    }

    /// Makes one write, sync or change of a name fail, after this many have succeeded.
    pub fn fail_after(&self, changes: u64) {
        self.fail_among_next(changes..changes + 1);
    }

    pub fn fail_among_next(&self, changes: Range<u64>) {
        let mut faults = self.faults.lock();
        faults.failing_changes = faults.changes + changes.start..faults.changes.saturating_add(changes.end);
    }

    /// How many writes, syncs and changes of a name were tried.
    pub fn changes(&self) -> u64 {
        self.faults.lock().changes
    }

    pub fn contents(&self, name: &str) -> Vec<u8> {
        self.files.lock()[name].contents.lock().written.clone()
    }

    /// Runs the oldest background job, if there is one.
    pub fn run_job(&self) -> bool {
        self.run_job_at(0)
    }

    /// Runs the job at this place in the queue, or else the newest.
    pub fn run_job_at(&self, place: usize) -> bool {
        let mut jobs = self.jobs.lock();
        let job = jobs.remove(place).or_else(|| jobs.pop_back());
        drop(jobs);
        job.map(|job| job()).is_some()
    }

    pub fn run_jobs(&self) {
        while self.run_job() {}
    }

    /// Runs only the jobs that the future itself starts.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return output;
            }
            let job = self.jobs.lock().pop_back().expect("a pending future waits for a job");
            job();
        }
    }
}

fn overwrite(file: &mut Vec<u8>, start: usize, data: &[u8]) {
    let (inside, beyond) = data.split_at(data.len().min(file.len() - start));
    file[start..start + inside.len()].copy_from_slice(inside);
    file.extend_from_slice(beyond);
}

fn count_change(faults: &Mutex<Faults>) -> io::Result<()> {
    let mut faults = faults.lock();
    let fails = faults.failing_changes.contains(&faults.changes);
    faults.changes += 1;
    if fails { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
}

impl Disk for MemoryDisk {
    fn path(&self) -> &Path {
        Path::new("memory")
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.files.lock().keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        count_change(&self.faults)?;
        self.files.lock().insert(name.to_owned(), MemoryFile { contents: Arc::default(), faults: self.faults.clone() });
        self.open(name)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(self.files.lock().get(name).ok_or(io::ErrorKind::NotFound)?.clone()))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        count_change(&self.faults)?;
        let mut files = self.files.lock();
        let file = files.remove(from).ok_or(io::ErrorKind::NotFound)?;
        files.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        count_change(&self.faults)?;
        self.files.lock().remove(name).map(drop).ok_or(io::ErrorKind::NotFound.into())
    }

    fn sync_directory(&self) -> io::Result<()> {
        count_change(&self.faults)?;
        *self.synced_files.lock() = self.files.lock().clone();
        Ok(())
    }

    fn space(&self) -> io::Result<Space> {
        let used = self.files.lock().values().map(|file| file.contents.lock().written.len() as u64).sum();
        Ok(Space { used, free: u64::MAX })
    }

    fn background(&self, job: Box<dyn FnOnce() + Send>) {
        self.jobs.lock().push_back(job);
    }
}

impl DiskFile for MemoryFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.contents.lock().written.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let contents = self.contents.lock();
        io::Read::read_exact(&mut contents.written.get(offset as usize..).unwrap_or_default(), buffer)
    }

    fn write_at(&self, offset: u64, parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        let outcome = count_change(&self.faults);
        let data = parts.iter().map(|part| &part[..]).collect::<Vec<_>>().concat();
        let written = if outcome.is_ok() { data.len() } else { data.len() / 2 };
        let (mut contents, place) = (self.contents.lock(), offset as usize..offset as usize + written);
        overwrite(&mut contents.written, place.start, &data[..written]);
        contents.dirty.push(place);
        outcome
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        count_change(&self.faults)?;
        self.contents.lock().written.truncate(size as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        count_change(&self.faults)?;
        let Contents { written, synced, dirty } = &mut *self.contents.lock();
        synced.truncate(written.len());
        for place in dirty.drain(..).filter(|place| place.start < written.len()) {
            overwrite(synced, place.start, &written[place.start..place.end.min(written.len())]);
        }
        Ok(())
    }
}
