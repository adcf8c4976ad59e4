//! The command line.

use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Parser;
use tenon::{Numerics, Options, Specialize};

use crate::logging::LogFormat;
use crate::progress::Timeouts;

/// Keeps every deadline within the range of the clock.
const MAX_TIMEOUT: Duration = Duration::from_hours(365 * 24);
/// A short `--timeout` is no reason to close connections under clients that are about to use them
/// again.
const MIN_DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves a folder of models over the Open Inference Protocol (KServe v2) and TensorFlow Serving's
/// REST API.
#[derive(Parser)]
#[command(name = "tenon-serve", version)]
pub struct Flags {
    /// Each subfolder is a model of that name.
    pub models_dir: PathBuf,
    /// The address to listen on.
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    pub host: IpAddr,
    /// The port for HTTP; 0 picks a free one.
    #[arg(long, default_value_t = 8000)]
    pub port: u16,
    /// The port for gRPC; 0 picks a free one [default: no gRPC]
    #[arg(long, value_name = "PORT")]
    pub grpc_port: Option<u16>,
    /// Look for changes in the models folder this often, as in 5s. SIGHUP does so at any time.
    #[arg(long, value_name = "TIME", value_parser = timeout)]
    pub poll: Option<Duration>,
    /// Let any client load and unload the models of the folder, by Triton's repository calls.
    #[arg(long)]
    pub allow_model_control: bool,
    /// Exit if a model does not load at the start, instead of serving the others.
    #[arg(long)]
    pub exit_on_error: bool,
    /// Keep code and packed weights in this folder, for later starts and for other processes.
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// How the log on standard error is spelled.
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub log_format: LogFormat,
    /// Requests that run at once [default: one per core]
    #[arg(long, value_name = "N")]
    workers: Option<NonZero<u16>>,
    /// Requests that may wait for a worker. Any more are answered with 429.
    #[arg(long, value_name = "N", default_value_t = 64)]
    pub queue: u16,
    /// Sequences that may be alive at once, over all models.
    #[arg(long, value_name = "N", default_value_t = 1024)]
    pub sequences: usize,
    /// Threads that one run may use. All runs share the helpers [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,
    /// When a model is compiled again for the exact shapes of its inputs.
    #[arg(long, value_name = "off|background|eager", default_value_t)]
    specialize: Specialize,
    /// With strict, each op rounds as it is written, and equal inputs give equal bits in every run.
    #[arg(long, value_name = "default|strict", default_value_t)]
    numerics: Numerics,
    /// Connections that may be open at once. To admit another, one that is idle or stalled is
    /// closed.
    #[arg(long, value_name = "N", default_value = "1024")]
    pub connections: NonZero<u32>,
    /// The longest that a request may take, from its first byte to the last of its response, as in
    /// 2s or 500ms.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = timeout)]
    timeout: Duration,
    /// The longest that a connection stays open between requests [default: --timeout, but at least
    /// 2s]
    #[arg(long, value_name = "TIME", value_parser = timeout)]
    idle_timeout: Option<Duration>,
    /// The most memory that one request may hold: its body, its inputs, its run and its response.
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = size)]
    pub memory_limit: usize,
    /// The most memory that all requests may hold [default: 3/4 of what is available once the
    /// models are loaded]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub total_memory: Option<usize>,
    /// The largest request body or gRPC message, both as it is sent and once it is inflated.
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = size)]
    pub body_limit: usize,
}

impl Flags {
    pub fn workers(&self) -> usize {
        or_every_core(self.workers)
    }

    pub fn timeouts(&self) -> Timeouts {
        let idle = self.idle_timeout.unwrap_or(self.timeout.max(MIN_DEFAULT_IDLE_TIMEOUT));
        Timeouts { request: self.timeout, idle }
    }

    pub fn options(&self) -> Options {
        let options = Options::new()
            .numerics(self.numerics)
            .threads(or_every_core(self.threads))
            .specialize(self.specialize);
        match &self.cache {
            Some(folder) => options.cache(folder),
            None => options,
        }
    }
}

/// The standard library counts only the cores that the affinity mask and the cgroup's quota allow.
fn or_every_core(count: Option<NonZero<u16>>) -> usize {
    count
        .map(NonZero::<usize>::from)
        .or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, NonZero::get)
}

fn timeout(text: &str) -> Result<Duration, String> {
    let timeout = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let fits = !timeout.is_zero() && timeout <= MAX_TIMEOUT;
    fits.then_some(timeout).ok_or_else(|| "it must be above 0 and at most 365 days".to_owned())
}

fn size(text: &str) -> Result<usize, String> {
    Ok(text.parse::<ByteSize>()?.as_u64().try_into().unwrap_or(usize::MAX))
}
