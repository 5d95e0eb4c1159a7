//! Work on several threads at once.

use std::{
    panic,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

/// Calls `work` on each item, on at most `limit` threads, and gives the results in the items' order.
/// If a call panics, so does this function.
pub fn map<T: Sync, R: Send>(items: &[T], limit: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next_index = AtomicUsize::new(0);
    let work_until_done = || {
        let mut done = Vec::new();
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            done.push((index, work(item)));
        }
    };
    let mut results = Vec::new();
    thread::scope(|scope| {
        let count = limit.max(1).min(items.len());
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work_until_done)).collect();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{collections::HashSet, sync::Barrier};

    #[test]
    fn results_keep_their_order_and_the_limit_holds() {
        // No call ends until another runs beside it.
        let pair = Barrier::new(2);
        let results = map(&[1, 2, 3, 4, 5, 6], 2, |number| {
            pair.wait();
            (number * 10, thread::current().id())
        });
        let (numbers, threads): (Vec<_>, HashSet<_>) = results.into_iter().unzip();
        assert_eq!((numbers, threads.len()), (vec![10, 20, 30, 40, 50, 60], 2));
    }

    #[test]
    #[should_panic(expected = "the second item")]
    fn a_panic_is_passed_on() {
        map(&[1, 2, 3], 2, |number| assert_ne!(*number, 2, "the second item"));
    }
}
