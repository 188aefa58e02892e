//! An agent's place among those that may work at once.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::capacity::CAPACITY;
use crate::clock::WorkClock;
use crate::idle::{Busy, Workload};

static PROCESS_POOL: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Semaphore::new(CAPACITY.children).into());

/// An agent works, and its clock runs, while it holds a permit from each pool above it.
pub struct Permits {
    clock: Arc<WorkClock>,
    /// Nearest first, and the process's last. Taken in that order, no two agents wait on each other.
    above: Vec<Arc<Semaphore>>,
    /// What this agent shares out among its descendants, if it set a number of its own.
    own_pool: Option<Arc<Semaphore>>,
    held: Mutex<Option<Vec<OwnedSemaphorePermit>>>,
    /// The whole tree's.
    pub workload: Workload,
    /// From its start to its end, except while it waits for others.
    busy: Mutex<Option<Busy>>,
}

impl Permits {
    pub(crate) fn new(parent: Option<&Self>, max_concurrent: Option<u32>, clock: Arc<WorkClock>) -> Self {
        let mut above = Vec::new();
        if let Some(parent) = parent {
            above.extend(parent.own_pool.iter().chain(&parent.above).cloned());
            if parent.above.is_empty() {
                above.push(PROCESS_POOL.clone());
            }
        }
        let own_pool = max_concurrent.map(|count| Semaphore::new(count as usize).into());
        let workload = parent.map(|parent| parent.workload.clone()).unwrap_or_default();
        Self { clock, above, own_pool, held: Mutex::default(), busy: Some(workload.enter()).into(), workload }
    }

    /// Whether a child would now wait for the whole process's limit.
    pub fn is_process_full() -> bool {
        PROCESS_POOL.available_permits() == 0
    }

    pub async fn acquire(&self) {
        let mut permits = Vec::new();
        for pool in &self.above {
            permits.extend(pool.clone().acquire_owned().await);
        }
        if self.held.lock().replace(permits).is_none() {
            self.clock.start();
        }
    }

    /// After a wait that may have been dropped halfway.
    pub async fn resume(&self) {
        self.busy.lock().get_or_insert_with(|| self.workload.enter());
        if self.held.lock().is_none() {
            self.acquire().await;
        }
    }

    pub fn release(&self) {
        if self.held.lock().take().is_some() {
            self.clock.stop();
        }
    }

    /// A waiting agent holds no permit, so parents can't starve their own children.
    pub async fn released_during<T>(&self, wait: impl Future<Output = T>) -> T {
        let value = self.rest(wait).await;
        self.acquire().await;
        value
    }

    /// The same for an agent that needs no permit afterwards.
    pub async fn rest<T>(&self, wait: impl Future<Output = T>) -> T {
        self.retire();
        let value = wait.await;
        *self.busy.lock() = Some(self.workload.enter());
        value
    }

    /// It no longer keeps its tree from being idle.
    pub fn retire(&self) {
        self.release();
        self.busy.lock().take();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::{sleep, timeout};

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn agent(parent: Option<&Permits>, max_concurrent: Option<u32>) -> Permits {
        let clock = WorkClock::new(parent.map(|parent| parent.clock.clone()), Duration::ZERO);
        Permits::new(parent, max_concurrent, clock.into())
    }

    #[tokio::test(start_paused = true)]
    async fn a_limit_binds_all_descendants_and_time_in_the_queue_is_not_charged() {
        let root = agent(None, Some(1));
        let [stranger, parent] = [(); 2].map(|()| agent(Some(&root), Some(5)));
        let child = agent(Some(&parent), None);
        stranger.acquire().await;
        assert!(timeout(MINUTE, child.acquire()).await.is_err());
        stranger.release();
        child.acquire().await;
        assert_eq!([parent.clock.elapsed(), stranger.clock.elapsed()], [Duration::ZERO, MINUTE]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_clock_runs_after_a_dropped_wait_and_stops_after_two_acquires() {
        let root = agent(None, None);
        root.acquire().await;
        root.acquire().await;
        assert!(timeout(MINUTE, root.released_during(std::future::pending::<()>())).await.is_err());
        root.resume().await;
        sleep(MINUTE).await;
        assert_eq!(root.clock.elapsed(), MINUTE);
    }

    #[tokio::test(start_paused = true)]
    async fn a_parent_that_waits_gives_way_to_its_child_and_is_charged_for_its_work() {
        let root = agent(None, Some(1));
        let parent = agent(Some(&root), None);
        let child = agent(Some(&parent), None);
        parent.acquire().await;
        let waiting = parent.released_during(async {
            child.acquire().await;
            sleep(MINUTE).await;
            child.release();
            sleep(MINUTE).await;
        });
        timeout(3 * MINUTE, waiting).await.unwrap();
        assert_eq!(parent.clock.elapsed(), MINUTE);
    }
}
