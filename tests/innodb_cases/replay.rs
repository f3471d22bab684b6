//! Plays one scenario on a new database, and judges it by the rules in `tests/cases/README.md`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rowlock::Db;
use rowlock::limits::{MIN_LOG_BYTES, MIN_POOL_BYTES};

use crate::clients::{Clients, Outcomes, PATIENCE};
use crate::scenario::{Outcome, Refusal, Scenario, Step, TxNo};
use crate::tunings::Tuning;
use crate::{Failure, calls};

/// No outcome may depend on when purge runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purge {
    Never,
    AfterEveryStep,
}

/// With a `tuning`, the pool is emptied before each step, or without purge before every third, so that hints last.
pub fn replay(scenario: &Scenario, purge: Purge, tuning: Option<&Tuning>) -> Result<(), Failure> {
    let builder = Db::builder().pool_size(MIN_POOL_BYTES).log_size(MIN_LOG_BYTES).background_threads(false);
    let builder = tuning.into_iter().fold(builder, |builder, tuning| tuning.apply(builder));
    let db = builder.lock_timeout(2 * PATIENCE).in_memory()?;
    calls::create_and_fill(&db, &scenario.tables).map_err(|error| format!("at the start: {error}"))?;

    let mut run =
        Run { clients: Clients::new(&db), db: db.clone(), steps: &scenario.steps, purge, latest: BTreeMap::new() };
    for (now, step) in scenario.steps.iter().enumerate() {
        tuning.filter(|_| purge == Purge::AfterEveryStep || now % 3 == 0).map(|_| run.db.evict_pages()).transpose()?;
        if run.step(now).map_err(|failure| format!("step {now}, {}: {failure}", step.text))?.is_break() {
            break;
        }
    }
    run.finish(scenario).map_err(|failure| format!("at the end: {failure}"))?;
    tuning.inspect(|tuning| tuning.count(&db));
    Ok(db.close()?)
}

struct Run<'a> {
    db: Db,
    clients: Clients,
    steps: &'a [Step],
    purge: Purge,
    /// The number of each transaction's latest step.
    latest: BTreeMap<TxNo, usize>,
}

impl Run<'_> {
    /// Runs and judges step number `now`, and says whether the scenario ends there.
    fn step(&mut self, now: usize) -> Result<ControlFlow<()>, Failure> {
        let step = &self.steps[now];
        self.latest.insert(step.tx, now);
        let outcomes = self.clients.run(step.tx, &step.op)?;
        let flow = self.judge(now, &outcomes)?;
        if self.purge == Purge::AfterEveryStep {
            self.db.purge()?;
            if let Some((tx, outcome)) = self.clients.settle()?.iter().find(|(_, outcome)| **outcome != Outcome::Waits)
            {
                return Err(format!("purge woke tx {tx}: {outcome}").into());
            }
        }
        Ok(flow)
    }

    fn judge(&self, now: usize, outcomes: &Outcomes) -> Result<ControlFlow<()>, Failure> {
        let Step { tx: actor, out, .. } = &self.steps[now];
        let recorded = |tx: &TxNo| self.steps[self.latest[tx]].out.after(now);
        let compare = |tx: &TxNo| {
            let waiter =
                || format!("step {}, {}, which was waiting:", self.latest[tx], self.steps[self.latest[tx]].text);
            expect(&recorded(tx).outcome(), &outcomes[tx], || if tx == actor { String::new() } else { waiter() })
        };
        if out.is_incidental() {
            return Ok(ControlFlow::Break(()));
        }
        if out.outcome() == Outcome::Refused(Refusal::Deadlock) {
            return judge_deadlock(&out.cycle, outcomes).map(ControlFlow::Break);
        }
        compare(actor)?;
        // A waiter that may do anything may also wake the other waiters.
        if outcomes.keys().any(|tx| recorded(tx).is_incidental()) {
            return Ok(ControlFlow::Break(()));
        }
        outcomes.keys().try_for_each(compare).map(ControlFlow::Continue)
    }

    fn finish(self, scenario: &Scenario) -> Result<(), Failure> {
        self.clients.roll_back_all()?;
        if self.purge == Purge::AfterEveryStep {
            self.db.purge()?;
        }
        for name in scenario.tables.iter().map(|table| &table.name) {
            let rows = calls::rows(self.db.table(name)?.scan(&self.db.snapshot()))?;
            expect(&Outcome::Rows(scenario.final_rows[name].clone()), &Outcome::Rows(rows), || {
                format!("table {name}")
            })?;
        }
        Ok(self.db.check().map(drop)?)
    }
}

/// One member of the cycle must be its victim. Those that then go on may close a further cycle with other waiters, but
/// each deadlock leaves a survivor.
fn judge_deadlock(cycle: &[TxNo], outcomes: &Outcomes) -> Result<(), Failure> {
    let is_victim = |tx: &&TxNo| outcomes.get(tx) == Some(&Outcome::Refused(Refusal::Deadlock));
    if cycle.iter().any(|tx| is_victim(&tx)) && outcomes.keys().filter(is_victim).count() < outcomes.len() {
        return Ok(());
    }
    let actual = Vec::from_iter(outcomes.iter().map(|(tx, outcome)| format!("tx {tx}: {outcome}"))).join("; ");
    Err(format!("\n    expected: a deadlock, with one victim among {cycle:?}\n    actual:   {actual}").into())
}

fn expect(expected: &Outcome, actual: &Outcome, subject: impl FnOnce() -> String) -> Result<(), Failure> {
    if expected == actual {
        return Ok(());
    }
    Err(format!("{}\n    expected: {expected}\n    actual:   {actual}", subject()).into())
}
