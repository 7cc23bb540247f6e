//! The loaded report, and the results that views ask for.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;
use perfdig_analyses::Error;
use perfdig_analyses::annotate::{self, Annotation, Hits};
use perfdig_analyses::profile::FunctionId;
use perfdig_analyses::report::{CallGraphs, Cell, Flame, Node, Order, Report, Trees};

use super::worker::{Later, Worker};

/// What a flame graph shows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FlameScope {
    pub table: usize,
    pub is_reversed: bool,
    pub thread: Option<Cell>,
}

/// What all views of a report share. It lives until the program ends, so that leaving never waits for a worker.
pub struct Session {
    pub report: &'static Report,
    hits: Hits,
    options: annotate::Options,
    trees: OnceLock<Trees<'static>>,
    call_graphs: Vec<OnceLock<CallGraphs<'static>>>,
    flames: Mutex<HashMap<FlameScope, Later<Flame>>>,
    graph_worker: Worker,
    flame_worker: Worker,
    code_worker: Worker,
}

impl Session {
    pub fn start(report: Report, hits: Hits, options: annotate::Options) -> Result<&'static Self> {
        let session: &Self = Box::leak(Box::new(Self {
            call_graphs: report.tables.iter().map(|_| OnceLock::new()).collect(),
            report: Box::leak(Box::new(report)),
            hits,
            options,
            trees: OnceLock::new(),
            flames: Mutex::default(),
            graph_worker: Worker::start()?,
            flame_worker: Worker::start()?,
            code_worker: Worker::start()?,
        }));
        if session.report.plan.has_graphs() {
            session.flame_worker.run_anyway(|| session.trees().prepare_graphs());
        }
        Ok(session)
    }

    /// Begins the flame graphs of these rows, so that they are ready by the time that the user asks for them.
    pub fn prepare_flames(&'static self, scope: &FlameScope) {
        for is_reversed in [false, true].into_iter().filter(|_| self.report.plan.has_graphs()) {
            self.flame(&FlameScope { is_reversed, ..scope.clone() });
        }
    }

    fn trees(&self) -> &Trees<'static> {
        self.trees.get_or_init(|| Trees::new(self.report))
    }

    /// A row's call graph. A row that is under the report's threshold has one too, with a threshold to its own scale.
    pub fn graph(&'static self, table_index: usize, row_index: usize, order: Order) -> Later<Vec<Node>> {
        self.graph_worker.run(move || {
            let (plan, table) = (&self.report.plan, &self.report.tables[table_index]);
            let least_of = |whole: u64| (whole as f64 * (plan.graph_threshold() / 100.0)) as u64;
            let (row, least) = (&table.rows[row_index], least_of(table.totals[0].period));
            match row.costs[0].children.period {
                small if small < least => self.trees().graph(table, row, order, least_of(small)),
                _ if order != plan.stack_order => self.trees().graph(table, row, order, least),
                _ => self.call_graphs[table_index].get_or_init(|| self.report.call_graphs(table)).of_row(row_index),
            }
        })
    }

    pub fn flame(&'static self, scope: &FlameScope) -> Later<Flame> {
        let FlameScope { table, is_reversed, thread } = scope.clone();
        let order = if is_reversed { Order::Callee } else { Order::Caller };
        let draw = move || self.trees().flame(&self.report.tables[table], order, thread.as_ref());
        let mut flames = self.flames.lock().unwrap_or_else(PoisonError::into_inner);
        flames.entry(scope.clone()).or_insert_with(|| self.flame_worker.run(draw)).clone()
    }

    pub fn annotation(&'static self, table: usize, function: FunctionId) -> Later<Result<Annotation, Error>> {
        let (profile, events) = (&self.report.profile, &self.report.tables[table].events);
        self.code_worker.run(move || Annotation::new(profile, &self.hits, function, events, &self.options))
    }

    /// The event of a table, and which of them it is.
    pub fn event_title(&self, table: usize) -> String {
        let (tables, title) = (self.report.tables.len(), &self.report.tables[table].title);
        if tables > 1 { format!("{title} (event {} of {tables})", table + 1) } else { title.clone() }
    }

    /// The table after this one, or before it.
    pub fn next_table(&self, table: usize, is_backward: bool) -> Result<usize, &'static str> {
        match self.report.tables.len() {
            1 => Err("there is no other event"),
            tables => Ok((table + if is_backward { tables - 1 } else { 1 }) % tables),
        }
    }
}
