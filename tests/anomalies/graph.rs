//! Cycles in the graph of dependencies.
//!
//! Each search allows more kinds of edge than the last, and gives one short cycle from each strongly connected
//! component. A level forbids all that some search can find, so if a forbidden cycle exists, one is reported.

use std::collections::{HashMap, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, EdgeReference, NodeIndex};
use petgraph::visit::EdgeRef;

use crate::anomaly::Anomaly;
use crate::history::{Key, TxnNo};

/// Why one transaction must come before another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependency {
    /// The second appended after the first.
    Write,
    /// The second saw an append of the first.
    Read,
    /// The first missed an append of the second.
    Anti,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: TxnNo,
    pub dependency: Dependency,
    pub to: TxnNo,
    pub key: Key,
}

#[derive(Clone, Copy)]
enum Search {
    Writes,
    WritesAndReads,
    NoTwoAntisInARow,
    Everything,
}

type Graph<'e> = DiGraph<(), &'e Edge>;

impl Search {
    /// A transaction has two nodes. An anti-dependency that no other may follow leads to the second, which none leaves.
    fn graph(self, transactions: usize, edges: &[Edge]) -> Graph<'_> {
        let mut graph = Graph::new();
        (0..2 * transactions).for_each(|_| _ = graph.add_node(()));
        for edge in edges {
            let links: &[(usize, usize)] = match (self, edge.dependency) {
                (Search::Writes, Dependency::Read | Dependency::Anti) => &[],
                (Search::WritesAndReads, Dependency::Anti) => &[],
                (Search::NoTwoAntisInARow, Dependency::Anti) => &[(0, 1)],
                (Search::NoTwoAntisInARow, _) => &[(0, 0), (1, 0)],
                _ => &[(0, 0)],
            };
            for (from, to) in links {
                graph.add_edge(NodeIndex::new(2 * edge.from + from), NodeIndex::new(2 * edge.to + to), edge);
            }
        }
        graph
    }
}

pub fn cycles(transactions: usize, edges: &[Edge]) -> Vec<Vec<Edge>> {
    let mut cycles = Vec::new();
    for search in [Search::Writes, Search::WritesAndReads, Search::NoTwoAntisInARow, Search::Everything] {
        let graph = search.graph(transactions, edges);
        let components = kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1);
        cycles.extend(components.map(|component| shortest_cycle(&graph, &component)));
    }
    cycles
}

/// The shortest cycle through the component's first node, by a breadth-first search that stays within the component.
fn shortest_cycle(graph: &Graph<'_>, component: &[NodeIndex]) -> Vec<Edge> {
    let mut ways_in: HashMap<_, Option<EdgeReference<'_, &Edge>>> = component.iter().map(|&it| (it, None)).collect();
    let (start, mut queue) = (component[0], VecDeque::from([component[0]]));
    while ways_in[&start].is_none() {
        for link in graph.edges(queue.pop_front().expect("a component has a cycle through each node")) {
            if let Some(way_in @ None) = ways_in.get_mut(&link.target()) {
                *way_in = Some(link);
                queue.push_back(link.target());
            }
        }
    }
    let back = |link: &EdgeReference<'_, &Edge>| ways_in[&link.source()].filter(|_| link.source() != start);
    let mut cycle: Vec<_> = std::iter::successors(ways_in[&start], back).map(|link| **link.weight()).collect();
    cycle.reverse();
    cycle
}

pub fn classify(cycle: &[Edge]) -> Anomaly {
    let is_anti = |at: usize| cycle[at % cycle.len()].dependency == Dependency::Anti;
    match (0..cycle.len()).filter(|&at| is_anti(at)).count() {
        0 if cycle.iter().all(|edge| edge.dependency == Dependency::Write) => Anomaly::G0,
        0 => Anomaly::G1c,
        1 => Anomaly::GSingle,
        _ if cycle.len() == 2 => Anomaly::WriteSkew,
        _ if (0..cycle.len()).any(|at| is_anti(at) && is_anti(at + 1)) => Anomaly::G2,
        _ => Anomaly::GNonadjacent,
    }
}
