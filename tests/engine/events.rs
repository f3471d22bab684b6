//! What a `tracing` subscriber hears.

use std::cell::RefCell;
use std::fmt::{Debug, Write};
use std::rc::Rc;
use std::sync::Once;
use std::thread;
use std::time::Duration;

use rowlock::vfs::SimulatedDisk;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::harness::*;

type Listener = Box<dyn FnMut(String)>;

thread_local! {
    static LISTENER: RefCell<Option<Listener>> = const { RefCell::new(None) };
}

/// Passes each event, as text, to the listener of the thread that emits it.
struct ByThread;

impl Subscriber for ByThread {
    fn event(&self, event: &Event<'_>) {
        if let Some(mut listener) = LISTENER.take() {
            let mut text = event.metadata().target().to_owned();
            event.record(&mut |field: &Field, value: &dyn Debug| write!(text, " {field}={value:?}").unwrap());
            listener(text);
            LISTENER.set(Some(listener));
        }
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// This thread's events of one target during `work`. The subscriber runs `on_each` for each.
fn events(target: &'static str, on_each: impl Fn() + 'static, work: impl FnOnce()) -> Vec<String> {
    static SUBSCRIBE: Once = Once::new();
    SUBSCRIBE.call_once(|| tracing::subscriber::set_global_default(ByThread).unwrap());
    tracing::callsite::rebuild_interest_cache(); // Other tests may have emitted events meanwhile.
    let heard = Rc::new(RefCell::new(Vec::new()));
    let sink = heard.clone();
    LISTENER.set(Some(Box::new(move |text| {
        if text.starts_with(target) {
            on_each();
            sink.borrow_mut().push(text);
        }
    })));
    work();
    LISTENER.set(None);
    heard.take()
}

#[track_caller]
fn assert_heard(heard: &[String], expected: &[&str]) {
    let agree = heard.len() == expected.len() && heard.iter().zip(expected).all(|(text, words)| text.contains(words));
    assert!(agree, "{heard:#?} are not {expected:#?}");
}

#[test]
fn a_deadlock_is_reported_once_its_victim_holds_nothing() {
    let (db, table) = counters(2);
    let (its_db, its_table) = (db.clone(), table.clone());
    let take_its_row = move || assert!(!would_wait(&its_db, |tx| its_table.delete(tx, 1)));
    let heard = events("rowlock::deadlock", take_its_row, || drop(deadlock(&db, &table)));
    assert_heard(&heard, &["was rolled back"]);
}

#[test]
fn only_a_transaction_past_the_threshold_is_reported() {
    for (threshold, expected) in [(Duration::from_millis(5), &["changes=1"][..]), (Duration::MAX, &[])] {
        let db = stepped().slow_transaction_threshold(threshold).in_memory().unwrap();
        let table = counters_in(&db, 1);
        let dawdle = |tx: &_| table.update(tx, (0, 1)).inspect(|()| thread::sleep(Duration::from_millis(6)));
        assert_heard(&events("rowlock::transaction", || (), || db.write(dawdle).unwrap()), expected);
    }
}

#[test]
fn a_checkpoint_is_reported_once_and_its_subscriber_may_make_another() {
    let (db, table) = counters(10);
    let its_db = db.clone();
    let work = || {
        db.checkpoint().and_then(|()| db.checkpoint()).unwrap();
        db.write(|tx| table.update(tx, (0, 1))).unwrap();
        while db.step().unwrap() {}
    };
    let heard = events("rowlock::checkpoint", move || its_db.checkpoint().unwrap(), work);
    assert_heard(&heard, &["dirty_pages=0", "dirty_pages=0"]);
}

#[test]
fn recovery_is_reported_only_after_a_crash() {
    let disk = SimulatedDisk::new(1);
    let open = |disk: &SimulatedDisk| stepped().vfs(disk.clone()).open_or_create("db").unwrap();
    let db = open(&disk);
    let (table, unfinished) = (counters_in(&db, 2), db.begin().unwrap());
    table.delete(&unfinished, 0).and_then(|_| db.write(|tx| table.delete(tx, 1))).unwrap();
    let disk = disk.reboot();
    let reopen = || events("rowlock::recovery", || (), || drop(open(&disk)));
    assert_heard(&reopen(), &["log_bytes=", "elapsed=", "transactions=1"]);
    assert_heard(&reopen(), &[]);
}
