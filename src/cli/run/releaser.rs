//! A background process that releases holds after `run` has gone.

use std::io::{self, Read};
use std::os::fd::RawFd;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::cli::client::{Service, block_on};
use crate::cli::failure::Failure;
use crate::cli::lock_set::Hold;
use crate::cli::{output, values};

/// Has `holds` released `at` that time. What cannot be released then ends with its lease.
pub fn start(service: &Service, holds: &[Hold], at: Instant) -> io::Result<()> {
    let mut command = super::this_program("releaser")?;
    command.arg(values::duration_field(at.saturating_duration_since(Instant::now())));
    service.pass_to(&mut command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn()?;
    // Tokens are secret, so they are not passed as arguments.
    serde_json::to_writer(child.stdin.take().expect("it is piped"), holds)?;
    // It writes a byte once it has left this session, whose end might otherwise end it.
    child.stdout.take().expect("it is piped").read_exact(&mut [0])
}

/// Used by `run`; not for people
#[derive(clap::Args)]
pub struct Releaser {
    #[arg(value_parser = values::duration)]
    delay: Duration,
    #[command(flatten)]
    service: Service,
}

impl Releaser {
    pub fn execute(self) -> Result<(), Failure> {
        let holds: Vec<Hold> = serde_json::from_reader(io::stdin()).map_err(io::Error::from)?;
        nix::unistd::setsid().map_err(io::Error::from)?;
        close_inherited_files();
        output::write(b"\n")?;
        std::thread::sleep(self.delay);
        block_on(async {
            let client = self.service.client()?;
            join_all(holds.iter().map(|hold| hold.release(&client))).await;
            Ok(())
        })
    }
}

/// Whoever started `run` may be waiting for the end of a pipe that it passed down.
fn close_inherited_files() {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let open: Vec<RawFd> = entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > 2) {
        let _ = nix::unistd::close(fd);
    }
}
