//! Runs tests on threads and hands their results over in the order of the files.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::case::{TestResult, TestSettings, Verdict, run_test};
use crate::cli::{STACK_BYTES, crash};

/// Lets a test that waits for a process end it and report first.
const GRACE: Duration = Duration::from_millis(200);

/// A thread cannot be stopped, so one that overruns its time is left behind and another takes its place.
pub struct InOrder<'a> {
    tests: &'a [PathBuf],
    settings: Arc<TestSettings>,
    jobs: usize,
    started: usize,
    delivered: usize,
    /// Tests in progress with their deadlines, earliest first.
    running: Vec<(usize, Instant)>,
    finished: FxHashMap<usize, TestResult>,
    sender: mpsc::Sender<(usize, TestResult)>,
    receiver: mpsc::Receiver<(usize, TestResult)>,
}

impl<'a> InOrder<'a> {
    pub fn start(tests: &'a [PathBuf], settings: TestSettings, jobs: usize) -> InOrder<'a> {
        let ((sender, receiver), settings) = (mpsc::channel(), Arc::new(settings));
        InOrder {
            tests,
            settings,
            jobs,
            started: 0,
            delivered: 0,
            running: Vec::new(),
            finished: FxHashMap::default(),
            sender,
            receiver,
        }
    }

    fn fill(&mut self) {
        while self.running.len() < self.jobs && self.started < self.tests.len() {
            let (index, settings, sender) = (self.started, self.settings.clone(), self.sender.clone());
            let path = self.tests[index].clone();
            let failure = |why: String| TestResult::new(Verdict::Failed, why);
            let spawned = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
                let result = crash::contain(|| run_test(&path, &settings));
                let _ = sender.send((index, result.unwrap_or_else(|crash| failure(crash.to_string()))));
            });
            if let Err(error) = spawned {
                let _ = self.sender.send((index, failure(format!("cannot start a thread: {error}"))));
            }
            self.running.push((index, Instant::now() + self.settings.timeout + GRACE));
            self.started += 1;
        }
    }
}

impl Iterator for InOrder<'_> {
    type Item = TestResult;

    fn next(&mut self) -> Option<TestResult> {
        loop {
            self.fill();
            if let Some(result) = self.finished.remove(&self.delivered) {
                self.delivered += 1;
                return Some(result);
            }
            let &(oldest, deadline) = self.running.first()?;
            let received = self.receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            let (index, result) = received.unwrap_or_else(|_| (oldest, TestResult::timed_out(self.settings.timeout)));
            if let Some(position) = self.running.iter().position(|&(running, _)| running == index) {
                self.running.remove(position);
                self.finished.insert(index, result);
            }
        }
    }
}
