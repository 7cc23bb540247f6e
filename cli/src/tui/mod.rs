//! The terminal browser: a report's rows and call graphs, its flame graph, and annotated code.
//!
//! It only presents what the libraries compute. An [`app::App`] holds a stack of [`view::View`]s. Work that can take
//! longer than a key press may is done by a [`worker::Worker`], so the screen always answers.

mod app;
mod code;
mod flame;
mod outline;
mod page;
mod rows;
mod session;
mod terminal;
mod view;
mod worker;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result};
use perfdig_analyses::Error;
use perfdig_analyses::annotate::{self, Annotation, Hits, Look};
use perfdig_analyses::report::Report;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use self::app::App;
use self::terminal::Screen;
#[cfg(unix)]
pub use self::terminal::give_back;

/// How soon finished work is shown.
const TICK: Duration = Duration::from_millis(20);

/// Whether to open the browser. `text_flag` is a flag that asks for printed output, and `insists` is `--tui`.
pub fn is_wanted(insists: bool, text_flag: Option<&str>) -> Result<bool, Error> {
    let is_possible = std::io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb")
        && terminal::has_keyboard();
    match text_flag {
        Some(flag) if insists => {
            Err(Error::Usage(format!("--tui does not go with {flag}, which is for printed output")))
        }
        None if insists && !is_possible => Err(Error::Usage("--tui needs a terminal".into())),
        _ => Ok(is_possible && text_flag.is_none()),
    }
}

/// Shows a report, which must have a table, until the user leaves.
pub fn browse_report(report: Report, hits: Hits, options: annotate::Options) -> Result<()> {
    let notes = [report.profile.notes(), report.notes.clone()].concat();
    let session = session::Session::start(report, hits, options)?;
    run(App::new(Box::new(rows::Rows::new(session)), notes))
}

/// Shows annotated functions, of which there must be one, until the user leaves.
pub fn browse_code(annotations: Vec<Annotation>, look: Look, notes: Vec<String>) -> Result<()> {
    run(App::new(Box::new(code::Code::new(annotations, look)), notes))
}

fn run(mut app: App) -> Result<()> {
    crate::progress::end();
    let mut screen = Screen::open().context("cannot use the terminal; --stdio prints text")?;
    while !app.has_ended() {
        screen.draw(|frame| app.draw(frame))?;
        while !event::poll(TICK)? && !worker::take_news() && !screen.was_resumed() {}
        if event::poll(Duration::ZERO)?
            && let Event::Key(key) = event::read()?
            && key.kind != KeyEventKind::Release
        {
            app.press(key);
        }
    }
    Ok(())
}
