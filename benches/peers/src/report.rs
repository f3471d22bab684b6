//! The tables for people to read, in Markdown.

use crate::engines::{ENGINES, OURS, ROCKSDB, is_peer};
use crate::measurement::Measurement;
use crate::options::Options;
use crate::workloads::Workload;

/// The workload on which our p99.9 is to be below RocksDB's.
const TAIL_WORKLOAD: &str = "oltp_rw_16";

/// The greatest ratio of our size on disk to the smallest peer's that is acceptable, and the ratio to aim for.
const SIZE_FLOOR: f64 = 1.5;
const SIZE_GOAL: f64 = 1.25;

pub fn tables(medians: &[Measurement], options: &Options) -> String {
    let tables = [
        rates(medians, options),
        spreads(medians),
        disk_reads(medians),
        sizes(medians),
        turnover(medians),
        latencies(medians),
    ];
    tables.into_iter().chain([tail(medians), caveat(options)]).flatten().collect::<Vec<_>>().join("\n")
}

fn find<'m>(medians: &'m [Measurement], workload: &str, engine: &str) -> Option<&'m Measurement> {
    medians.iter().find(|median| median.is_of(workload, engine))
}

fn rates(medians: &[Measurement], options: &Options) -> Option<String> {
    let engines = || options.engines.iter().map(|engine| engine.name);
    let header: Vec<_> =
        ["workload"].into_iter().chain(engines()).chain(["against", "ratio", "floor", "goal", "reached"]).collect();
    let row = |workload: &&Workload| {
        let of = |engine| or_dash(find(medians, workload.name, engine).map(|median| grouped(median.figures.per_sec)));
        [workload.name.to_owned()].into_iter().chain(engines().map(of)).chain(standing(medians, workload)).collect()
    };
    let rows = |workload: &&Workload| if workload.cold().is_some() { options.cold_rows } else { options.rows };
    let mut sizes: Vec<_> = options.workloads.iter().map(|workload| grouped(rows(workload) as f64)).collect();
    sizes.dedup();
    let title = format!("Operations a second, with {} rows; runs: {}.", sizes.join(" or "), options.runs);
    table(&title, &header, options.workloads.iter().map(row).collect())
}

/// The peer that counts, our ratio to it, the floor, the goal, and which of the two is reached.
fn standing(medians: &[Measurement], workload: &Workload) -> [String; 5] {
    let peers = medians.iter().filter(|median| median.workload == workload.name && is_peer(&median.engine));
    let peers = peers.filter(|median| (workload.against)(&median.engine));
    let best = peers.max_by(|a, b| a.figures.per_sec.total_cmp(&b.figures.per_sec));
    let ours = find(medians, workload.name, OURS);
    let ratio = ours.zip(best).map(|(ours, best)| ours.figures.per_sec / best.figures.per_sec);
    [
        or_dash(best.map(|best| &best.engine)),
        or_dash(ratio.map(|ratio| format!("{ratio:.2}"))),
        workload.floor.to_string(),
        workload.goal.to_string(),
        or_dash(ratio.map(|ratio| reached(ratio >= workload.floor, ratio >= workload.goal))),
    ]
}

fn reached(floor: bool, goal: bool) -> &'static str {
    match (floor, goal) {
        (_, true) => "goal",
        (true, false) => "floor",
        (false, false) => "NEITHER",
    }
}

fn spreads(medians: &[Measurement]) -> Option<String> {
    let row = |median: &Measurement| {
        let (rate, runs) = (median.figures.per_sec, || median.runs.iter().copied());
        let (least, most) = (runs().reduce(f64::min)?, runs().reduce(f64::max)?);
        let ours = find(medians, &median.workload, OURS).map(|ours| format!("{:.3}", ours.figures.per_sec / rate));
        let spread = format!("{:.1}%", (most - least) / rate * 100.0);
        let names = [median.workload.clone(), median.engine.clone()];
        Some(names.into_iter().chain([least, rate, most].map(grouped)).chain([spread, or_dash(ours)]).collect())
    };
    let header = ["workload", "engine", "least", "median", "most", "spread", "rowlock to it"];
    table("The runs' spread.", &header, medians.iter().filter(|median| median.runs.len() > 1).filter_map(row).collect())
}

fn disk_reads(medians: &[Measurement]) -> Option<String> {
    let row = |median: &Measurement| {
        let bytes = median.figures.bytes_read? as f64;
        let amounts = [bytes / f64::from(1 << 20), bytes / median.figures.operations as f64].map(grouped);
        Some([median.workload.clone(), median.engine.clone()].into_iter().chain(amounts).collect())
    };
    let header = ["workload", "engine", "MiB", "bytes an operation"];
    table("Read from the disk, the lead-in included.", &header, medians.iter().filter_map(row).collect())
}

fn sizes(medians: &[Measurement]) -> Option<String> {
    let sizes = || medians.iter().filter_map(|median| Some((&median.engine, median.figures.bytes_on_disk? as f64)));
    let smallest = sizes().filter(|&(engine, _)| is_peer(engine)).map(|(_, bytes)| bytes).reduce(f64::min);
    let row = |(engine, bytes): (&String, f64)| {
        let ratio = smallest.map(|smallest| bytes / smallest);
        let ours = ratio.filter(|_| engine == OURS);
        vec![
            engine.clone(),
            format!("{:.1}", bytes / f64::from(1 << 20)),
            or_dash(ratio.map(|ratio| format!("{ratio:.2}"))),
            or_dash(ours.map(|ratio| reached(ratio <= SIZE_FLOOR, ratio <= SIZE_GOAL))),
        ]
    };
    let title = format!("Size on disk after the load, without the log; floor {SIZE_FLOOR}, goal {SIZE_GOAL}.");
    table(&title, &["engine", "MiB", "to the smallest peer", "reached"], sizes().map(row).collect())
}

fn turnover(medians: &[Measurement]) -> Option<String> {
    let row = |median: &Measurement| {
        let turnover = median.figures.turnover?;
        Some(vec![
            median.workload.clone(),
            median.engine.clone(),
            format!("{:.1}", median.figures.seconds),
            format!("{:.1}", turnover.log_bytes as f64 / f64::from(1 << 20)),
            grouped(turnover.pages_written as f64),
            turnover.log_segments_recycled.to_string(),
        ])
    };
    let header = ["workload", "engine", "seconds", "MiB logged", "pages written", "segments recycled"];
    table(&format!("What {OURS} did within the timed span."), &header, medians.iter().filter_map(row).collect())
}

fn latencies(medians: &[Measurement]) -> Option<String> {
    let row = |median: &Measurement| {
        let latency = median.figures.latency?;
        let times = [latency.p50_us, latency.p99_us, latency.p999_us, latency.worst_us].map(grouped);
        Some([median.workload.clone(), median.engine.clone()].into_iter().chain(times).collect())
    };
    let header = ["workload", "engine", "p50", "p99", "p99.9", "worst"];
    table("Microseconds from begin to the end of commit.", &header, medians.iter().filter_map(row).collect())
}

fn tail(medians: &[Measurement]) -> Option<String> {
    let p999 = |engine| Some(find(medians, TAIL_WORKLOAD, engine)?.figures.latency?.p999_us);
    let verdict = if p999(OURS)? < p999(ROCKSDB)? { "is" } else { "is NOT" };
    Some(format!("On {TAIL_WORKLOAD}, {OURS}'s p99.9 {verdict} below {ROCKSDB}'s.\n"))
}

fn caveat(options: &Options) -> Option<String> {
    let took_part = |name| options.engines.iter().any(|engine| engine.name == name);
    let all_peers = took_part(ROCKSDB) && ENGINES.iter().all(|engine| !is_peer(engine.name) || took_part(engine.name));
    let counts = options.is_full_size() && all_peers && options.runs >= 3;
    (!counts).then(|| "For tuning only: a ratio counts at full size, with all peers, over three runs.\n".to_owned())
}

/// Rounds to a whole number, with commas between the thousands.
pub fn grouped(value: f64) -> String {
    let mut text = format!("{value:.0}");
    for position in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(position, ',');
    }
    text
}

fn or_dash(cell: Option<impl ToString>) -> String {
    cell.map_or("-".to_owned(), |cell| cell.to_string())
}

/// The first column is aligned left and the others right. A table without rows is left out.
fn table(title: &str, header: &[&str], rows: Vec<Vec<String>>) -> Option<String> {
    let width = |column: usize| Some(rows.iter().map(|row| row[column].len()).max()?.max(header[column].len()));
    let widths: Vec<_> = (0..header.len()).map(width).collect::<Option<_>>()?;
    let line = |cell: &dyn Fn(usize) -> String| {
        let pad = |(column, &width)| match column {
            0 => format!("| {:<width$} ", cell(column)),
            _ => format!("| {:>width$} ", cell(column)),
        };
        widths.iter().enumerate().map(pad).collect::<String>() + "|\n"
    };
    let head = line(&|column| header[column].to_owned());
    let rule = line(&|column| "-".repeat(widths[column] - 1) + if column == 0 { "-" } else { ":" });
    let body: String = rows.iter().map(|row| line(&|column| row[column].clone())).collect();
    Some(format!("{title}\n\n{head}{rule}{body}"))
}
