//! Checks each step of the committed transactions, and works out how they depend on each other.

use std::collections::HashMap;

use crate::anomaly::{Anomaly, Findings};
use crate::graph::{self, Dependency, Edge};
use crate::history::{Element, History, Key, Step, TxnNo, appended};

/// Takes time about linear in the size of the history.
pub fn check(history: &History) -> Findings {
    let mut checker = Checker { history, appends: appends(history), edges: Vec::new(), findings: Findings::default() };
    history.lists.iter().for_each(|(&key, list)| checker.check_list(key, list));
    for (txn, transaction) in history.transactions.iter().enumerate().filter(|(_, it)| it.committed) {
        for (at, step) in transaction.steps.iter().enumerate() {
            match step {
                Step::Append(key, _) => checker.check_append(txn, *key),
                Step::Read(key, seen) => checker.check_read(txn, at, *key, seen),
            }
        }
    }
    for cycle in graph::cycles(history.transactions.len(), &checker.edges) {
        let describe = |edge: &Edge| format!("\n{edge:?}\n  {}", describe(history, edge.from, edge.key));
        checker.findings.add(graph::classify(&cycle), || cycle.iter().map(describe).collect());
    }
    checker.findings
}

/// Who appended each element, or tried to.
fn appends(history: &History) -> HashMap<(Key, Element), TxnNo> {
    let mut appends = HashMap::new();
    for (txn, transaction) in history.transactions.iter().enumerate() {
        for step in &transaction.steps {
            if let Step::Append(key, element) = *step {
                assert!(appends.insert((key, element), txn).is_none(), "{step:?} breaks H1");
            }
        }
    }
    appends
}

fn describe(history: &History, txn: TxnNo, key: Key) -> String {
    format!("list {key} ends as {:?}, and {txn} is {:?}", history.list(key), history.transactions[txn])
}

struct Checker<'h> {
    history: &'h History,
    appends: HashMap<(Key, Element), TxnNo>,
    edges: Vec<Edge>,
    findings: Findings,
}

impl<'h> Checker<'h> {
    fn steps(&self, txn: TxnNo) -> &'h [Step] {
        &self.history.transactions[txn].steps
    }

    fn writer(&self, key: Key, element: Element) -> Option<TxnNo> {
        self.appends.get(&(key, element)).copied()
    }

    fn has_committed(&self, txn: TxnNo) -> bool {
        self.history.transactions[txn].committed
    }

    fn report(&mut self, anomaly: Anomaly, txn: TxnNo, key: Key) {
        self.findings.add(anomaly, || describe(self.history, txn, key));
    }

    fn depend(&mut self, from: TxnNo, dependency: Dependency, to: TxnNo, key: Key) {
        self.edges.extend((from != to).then_some(Edge { from, dependency, to, key }));
    }

    /// A final list has only committed appends, and orders their transactions.
    fn check_list(&mut self, key: Key, list: &[Element]) {
        let committed_writer = |&element| self.writer(key, element).filter(|&txn| self.has_committed(txn));
        match list.iter().map(committed_writer).collect::<Option<Vec<_>>>() {
            Some(writers) => writers.windows(2).for_each(|pair| self.depend(pair[0], Dependency::Write, pair[1], key)),
            None => self.findings.add(Anomaly::Impossible, || format!("not all of list {key}, {list:?}, committed")),
        }
    }

    /// The final list has each of the transaction's appends once, in order.
    fn check_append(&mut self, txn: TxnNo, key: Key) {
        let kept = self.history.list(key).iter().copied().filter(|&element| self.writer(key, element) == Some(txn));
        if !kept.eq(appended(self.steps(txn), key)) {
            self.report(Anomaly::Impossible, txn, key);
        }
    }

    fn check_read(&mut self, txn: TxnNo, at: usize, key: Key, seen: &[Element]) {
        let writers = || seen.iter().filter_map(|&element| self.writer(key, element));
        let own: Vec<_> = appended(&self.steps(txn)[..at], key).collect();
        if !seen.ends_with(&own) || writers().filter(|&writer| writer == txn).count() != own.len() {
            self.report(Anomaly::Impossible, txn, key);
        } else if writers().any(|writer| !self.has_committed(writer)) {
            self.report(Anomaly::G1a, txn, key);
        } else if let Some(missed) = self.history.list(key).strip_prefix(seen) {
            self.check_seen(txn, key, &seen[..seen.len() - own.len()]);
            self.check_missed(txn, key, missed);
        } else {
            self.report(Anomaly::Impossible, txn, key);
        }
    }

    /// A read comes after the last of the others' appends that it saw.
    fn check_seen(&mut self, txn: TxnNo, key: Key, seen: &[Element]) {
        let Some(writer) = seen.last().and_then(|&last| self.writer(key, last)) else { return };
        self.depend(writer, Dependency::Read, txn, key);
        if appended(self.steps(writer), key).last() != seen.last().copied() {
            self.report(Anomaly::G1b, txn, key);
        }
    }

    /// A read comes before the first append that it missed.
    fn check_missed(&mut self, txn: TxnNo, key: Key, missed: &[Element]) {
        let Some(writer) = missed.first().and_then(|&next| self.writer(key, next)) else { return };
        self.depend(txn, Dependency::Anti, writer, key);
        if writer != txn && missed.iter().any(|&element| self.writer(key, element) == Some(txn)) {
            self.report(Anomaly::LostUpdate, txn, key);
        }
    }
}
