//! The signals that the server obeys. Each handler is in place once its function has returned.

pub use system::{Hangups, stop};

#[cfg(unix)]
mod system {
    use std::io;

    use tokio::signal::unix::{Signal, SignalKind, signal};

    pub struct Hangups(Signal);

    impl Hangups {
        pub fn listen() -> io::Result<Self> {
            signal(SignalKind::hangup()).map(Self)
        }

        /// Several signals since the last call count as one.
        pub async fn next(&mut self) {
            self.0.recv().await;
        }
    }

    pub fn stop() -> io::Result<impl Future<Output = ()>> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        Ok(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        })
    }
}

#[cfg(not(unix))]
mod system {
    use std::io;

    /// The system has no such signal.
    pub struct Hangups;

    impl Hangups {
        pub fn listen() -> io::Result<Self> {
            Ok(Self)
        }

        pub async fn next(&mut self) {
            std::future::pending().await
        }
    }

    pub fn stop() -> io::Result<impl Future<Output = ()>> {
        Ok(async { _ = tokio::signal::ctrl_c().await })
    }
}
