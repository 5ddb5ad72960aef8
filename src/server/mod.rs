//! `lockstock serve` and `lockstock keys`: everything between a socket and a feature's routes.
//!
//! `listener` accepts a connection if there is room, and `connection` speaks HTTP/1 on it. `router`
//! sends each request through `gate`, which asks `access` who is calling and writes `request_log`.

mod access;
mod capacity;
mod connection;
mod gate;
mod halt;
mod idle;
mod keys;
mod listener;
mod logs;
mod openapi;
mod options;
mod pages;
mod panics;
mod repeats;
mod request_log;
mod router;
mod status;
mod tls;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::access::Access;
use self::capacity::Capacity;
use self::connection::Server;
use self::listener::Listener;
use self::options::Options;
use self::tls::Tls;
use crate::http::Lifecycle;
use crate::store;

/// Long enough for one store call, and short enough to exit within 5 s of the signal.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(4);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the service
    #[command(after_help = options::EXAMPLES)]
    Serve(Box<Options>),
    /// Make API keys
    #[command(subcommand)]
    Keys(keys::Command),
}

impl Command {
    pub fn run(self) -> ExitCode {
        let outcome = match self {
            Self::Serve(options) => run_service(&options),
            Self::Keys(command) => command.run(),
        };
        match outcome {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("lockstock: {error:#}");
                ExitCode::FAILURE
            }
        }
    }
}

fn run_service(options: &Options) -> anyhow::Result<()> {
    let _logs = panics::end_the_process(logs::start(options.log_format, options.log_level));
    let runtime = runtime(options.threads).context("cannot start threads")?;
    let outcome = runtime.block_on(serve(options));
    // Dropping the runtime would wait for a name look-up that hangs.
    runtime.shutdown_background();
    outcome
}

/// After reading this many sockets, a single thread sends their calls to the store. The store then
/// works while the thread reads more, where otherwise each would wait for the other.
const SOCKETS_PER_TICK: usize = 24;

fn runtime(threads: Option<u16>) -> std::io::Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    match threads.map_or(cores - 1, usize::from) {
        // For one thread this scheduler costs less, and sends larger batches to the store.
        ..=1 => Builder::new_current_thread()
            .max_io_events_per_tick(SOCKETS_PER_TICK)
            .enable_all()
            .build(),
        threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }
}

async fn serve(options: &Options) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    tokio::pin!(stop);
    let hangups = signal(SignalKind::hangup())?;
    survive_file_size_limit()?;

    // All that can be wrong with the flags is found before the store is touched.
    let access = Arc::new(Access::new(options)?);
    let tls =
        options.tls_files().map(|(chain, key)| Tls::load(chain, key)).transpose()?.map(Arc::new);
    let capacity = Capacity::claim(options)?;
    let listener = Listener::bind(options.listen, capacity.connections)?;
    let stores = tokio::select! {
        stores = store::open(&options.store) => stores?,
        () = &mut stop => return Ok(()),
    };

    let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.address()?);
    let lifecycle = Lifecycle::new(capacity.waits);
    lifecycle.set_several_keys(access.keys().is_some_and(keys::Keys::are_several));
    let app = router::App::new(options, &stores, &lifecycle, access.clone());
    capacity.report();
    access.report(options);
    tokio::spawn(reload_on(hangups, access, tls.clone(), lifecycle.clone()));
    // A closed standard output is no reason to stop serving.
    let _ = writeln!(
        std::io::stdout(),
        "Lockstock listens on {url}, store: {}, docs: {url}/docs",
        stores.description()
    );

    tokio::select! {
        () = listener.accept(Server::new(app, tls, options.idle_timeout)) => {}
        () = stop => {}
    }
    let connections_closed = listener.close();
    tracing::info!("shutting down: waiters are sent away, holds stay");
    lifecycle.close();
    let drained = async {
        connections_closed.await;
        lifecycle.drained().await;
    };
    if tokio::time::timeout(SHUTDOWN_GRACE, drained).await.is_err() {
        tracing::warn!("stopped without waiting for the last requests");
    }
    stores.close().await;
    Ok(())
}

fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// SIGXFSZ would end the process without a word. Once it is caught, only the write fails.
fn survive_file_size_limit() -> std::io::Result<()> {
    let mut too_large = signal(SignalKind::from_raw(signal_hook::consts::SIGXFSZ))?;
    tokio::spawn(async move {
        too_large.recv().await;
        tracing::error!("a file has reached this process's file size limit: raise it (ulimit -f)");
    });
    Ok(())
}

async fn reload_on(
    mut hangups: Signal,
    access: Arc<Access>,
    tls: Option<Arc<Tls>>,
    lifecycle: Lifecycle,
) {
    while hangups.recv().await.is_some() {
        if let Some(keys) = access.keys() {
            match keys.reload() {
                Ok(count) => tracing::info!(count, "reloaded the keys"),
                Err(error) => tracing::error!("kept the old keys: {error:#}"),
            }
            lifecycle.set_several_keys(keys.are_several());
        }
        if let Some(tls) = &tls {
            match tls.reload() {
                Ok(()) => tracing::info!("reloaded the certificate"),
                Err(error) => tracing::error!("kept the old certificate: {error:#}"),
            }
        }
    }
}
