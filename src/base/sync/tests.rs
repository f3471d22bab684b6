use super::Ordering::{Relaxed, SeqCst};
use super::*;
use crate::base::clock::{Duration, Instant};

/// Long enough for another thread to have parked.
fn pause() {
    thread::sleep(Duration::from_millis(20));
}

#[test]
fn a_validated_read_is_never_torn() {
    const WRITES: u64 = 20_000;
    let (latch, words) = (Latch::default(), [const { AtomicU64::new(0) }; 16]);
    let read = || words.each_ref().map(|word| word.load(Relaxed));
    let write = || {
        for round in 0..WRITES {
            assert!(latch.exclusive_while(|| true));
            for (i, word) in words.iter().enumerate() {
                word.store(word.load(Relaxed) + 1, Relaxed);
                (i == 8 && round % 500 == 0).then(thread::yield_now);
            }
            latch.unlock_exclusive(true);
        }
    };
    let unlatched = || latch.version().and_then(|version| Some(read()).filter(|_| latch.is_at(version)));
    let latched = || latch.shared_while(|| true).then(read).inspect(|_| latch.unlock_shared());
    thread::scope(|scope| {
        let writers = [scope.spawn(write), scope.spawn(write)];
        for look in [&unlatched as &(dyn Fn() -> _ + Sync), &latched] {
            scope.spawn(move || {
                let whole = |seen: &[u64; 16]| assert_eq!(*seen, [seen[0]; 16]);
                while look().inspect(whole).is_none_or(|seen| seen[0] < 2 * WRITES) {}
            });
        }
        writers.into_iter().for_each(|writer| writer.join().unwrap());
    });
}

#[test]
fn only_a_change_raises_the_version() {
    let latch = Latch::default();
    let version = latch.version().unwrap();
    assert!(latch.try_shared() && latch.is_at(version) && !latch.try_exclusive());
    latch.unlock_shared();
    assert!(latch.try_exclusive() && !latch.is_at(version) && latch.version().is_none() && !latch.try_shared());
    latch.unlock_exclusive(false);
    assert!(latch.is_at(version) && latch.try_exclusive());
    latch.unlock_exclusive(true);
    assert!(!latch.is_at(version));
}

#[test]
fn a_waiting_writer_holds_back_new_readers() {
    let latch = Latch::default();
    assert!(latch.try_shared());
    thread::scope(|scope| {
        let writer = scope.spawn(|| latch.exclusive_while(|| true));
        while latch.try_shared() {
            latch.unlock_shared();
            thread::yield_now();
        }
        latch.unlock_shared();
        assert!(writer.join().unwrap());
    });
}

#[test]
fn waiters_leave_once_the_latch_is_no_longer_wanted() {
    let (latch, wanted) = (Latch::default(), AtomicBool::new(true));
    assert!(latch.try_exclusive());
    let waiting = [AtomicBool::new(false), AtomicBool::new(false)];
    let is_wanted = |waiter: usize| {
        waiting[waiter].store(true, SeqCst);
        wanted.load(SeqCst)
    };
    thread::scope(|scope| {
        scope.spawn(|| assert!(!latch.shared_while(|| is_wanted(0))));
        scope.spawn(|| assert!(!latch.exclusive_while(|| is_wanted(1))));
        while !waiting.iter().all(|waiter| waiter.load(SeqCst)) {
            thread::yield_now();
        }
        pause();
        wanted.store(false, SeqCst);
        pause(); // For a waiter that saw it wanted, and is about to try for it.
        latch.unlock_exclusive(true);
    });
    assert!(latch.try_exclusive());
}

#[test]
fn one_thread_at_a_time_has_the_turn_and_every_waiter_is_served() {
    let start = u64::from(u32::MAX) - 1000;
    let (turn, asked, busy) = (Turn::at(start), AtomicU64::new(start), AtomicBool::new(false));
    let ask = || {
        for round in 0..2000 {
            let target = asked.fetch_add(1, SeqCst) + 1;
            // Some holders give up, as when a sync fails, and another must take over.
            (round % 7 == 0).then(|| turn.take_unless_reached(target));
            if let Some(holder) = turn.take_unless_reached(target) {
                assert!(!busy.swap(true, SeqCst));
                let position = asked.load(SeqCst);
                (round % 16 == 0).then(thread::yield_now);
                holder.advance(position);
                busy.store(false, SeqCst);
            }
            assert!(turn.reached() >= target);
        }
    };
    thread::scope(|scope| drop([(); 8].map(|()| scope.spawn(ask))));
    assert_eq!(turn.reached(), start + 8 * 2000);
}

#[test]
fn a_poke_ends_a_sleep_but_only_an_urge_ends_a_nap() {
    let signal = Signal::default();
    thread::scope(|scope| {
        scope.spawn(|| signal.sleep());
        pause();
        signal.poke();
    });
    assert!(!signal.nap(Instant::now() + Duration::from_millis(5)));
    thread::scope(|scope| {
        scope.spawn(|| assert!(signal.nap(Instant::now() + Duration::from_secs(600))));
        pause();
        signal.urge();
    });
    assert!(signal.reset() && !signal.reset());
}

#[test]
fn patient_waiters_all_get_there_though_holders_give_up_their_turns() {
    let turn = super::Turn::default();
    let start = std::time::Instant::now();
    // Every position has a deadline of its own, which is soon.
    let patience = || {
        let deadline = start + std::time::Duration::from_micros(100 * turn.reached());
        (std::time::Instant::now() < deadline).then_some(deadline)
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for target in 1..=2_000 {
                    drop(turn.take_unless_reached(target));
                    turn.take_patiently(target, patience).inspect(|holder| holder.advance(target));
                    assert!(turn.reached() >= target);
                }
            });
        }
    });
}
