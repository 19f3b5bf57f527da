//! Sockets and connections.

use std::fmt;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::Semaphore;

use super::options::Options;
use super::write_timeout::WriteTimeout;

/// How long the requests in hand get at shutdown.
const LAST_ANSWERS: Duration = Duration::from_secs(15);

/// Where to listen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// `HOST:PORT`.
    Tcp(SocketAddr),
    /// `unix:PATH`, or a path with a slash in it.
    Unix(PathBuf),
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Address, String> {
        let text = text.trim_start_matches("http://");
        if let Some(path) = text
            .strip_prefix("unix:")
            .or(text.contains('/').then_some(text))
        {
            return Ok(Address::Unix(path.into()));
        }
        let first = text
            .to_socket_addrs()
            .ok()
            .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
        first
            .map(Address::Tcp)
            .ok_or_else(|| "write HOST:PORT, as in 127.0.0.1:7171, or unix:PATH".into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Tcp(address) => write!(f, "{address}"),
            Address::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

/// A bound socket, with the options that it was allowed under.
#[derive(Debug)]
pub struct Listener {
    socket: Socket,
    address: Address,
    pub(super) options: Options,
}

#[derive(Debug)]
enum Socket {
    Tcp(TcpListener),
    Unix(UnixListener),
}

trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

impl Listener {
    /// Binds. An address beyond loopback is refused without a token.
    pub async fn bind(address: &Address, options: Options) -> io::Result<Listener> {
        if options
            .token
            .as_ref()
            .is_some_and(|token| token.is_empty() || !token.bytes().all(|b| b.is_ascii_graphic()))
        {
            return Err(io::Error::other(
                "the token must be one word of printable ASCII",
            ));
        }
        let (socket, address) = match address {
            Address::Tcp(address) if !address.ip().is_loopback() && options.token.is_none() => {
                return Err(io::Error::other(
                    "that is beyond loopback, so it needs a token (RECOUP_TOKEN or --token-file)",
                ));
            }
            Address::Tcp(address) => {
                let socket = TcpListener::bind(address).await?;
                let bound = Address::Tcp(socket.local_addr()?);
                (Socket::Tcp(socket), bound)
            }
            Address::Unix(path) => {
                let is_socket = path
                    .symlink_metadata()
                    .is_ok_and(|file| file.file_type().is_socket());
                let refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
                if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(refused) {
                    std::fs::remove_file(path)?;
                }
                // Made private before it listens, so that nobody else can get in between.
                let socket = tokio::net::UnixSocket::new_stream()?;
                socket.bind(path)?;
                std::fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
                (Socket::Unix(socket.listen(1024)?), address.clone())
            }
        };
        Ok(Listener {
            socket,
            address,
            options,
        })
    }

    /// Where it listens, with the real port if 0 was asked for.
    pub fn address(&self) -> &Address {
        &self.address
    }

    pub(super) fn is_tcp(&self) -> bool {
        matches!(self.socket, Socket::Tcp(_))
    }

    pub(super) async fn serve(self, router: Router, shutdown: impl Future<Output = ()>) {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(self.options.read_timeout)
            .max_buf_size(64 << 10);
        let (graceful, places) = (
            GracefulShutdown::new(),
            Arc::new(Semaphore::new(self.options.max_connections)),
        );
        let accepting = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                let stream = TokioIo::new(WriteTimeout::new(
                    self.accept().await,
                    self.options.read_timeout,
                ));
                let connection = graceful
                    .watch(http.serve_connection(stream, TowerToHyperService::new(router.clone())));
                tokio::spawn(async move { (connection.await, drop(place)) });
            }
        };
        tokio::select! {
            () = accepting => {}
            () = shutdown => {}
        }
        drop(self);
        _ = tokio::time::timeout(LAST_ANSWERS, graceful.shutdown()).await;
    }

    async fn accept(&self) -> Box<dyn Connection> {
        loop {
            let error = match &self.socket {
                Socket::Tcp(socket) => match socket.accept().await {
                    Ok((stream, _)) => {
                        _ = stream.set_nodelay(true);
                        return Box::new(stream);
                    }
                    Err(error) => error,
                },
                Socket::Unix(socket) => match socket.accept().await {
                    Ok((stream, _)) => return Box::new(stream),
                    Err(error) => error,
                },
            };
            // Out of descriptors, most likely, until some connection closes.
            tracing::warn!(%error, "cannot accept a connection");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Address::Unix(path) = &self.address {
            _ = std::fs::remove_file(path);
        }
    }
}
