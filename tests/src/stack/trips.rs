//! A link to Postgres, without TLS, that counts round trips.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// The client waits for an answer after each of these two messages.
const QUERY: u8 = b'Q';
const SYNC: u8 = b'S';

pub struct TripCounter {
    pub port: u16,
    trips: Arc<AtomicUsize>,
    _listening: JoinSet<()>,
}

impl TripCounter {
    pub async fn to(target: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let trips = Arc::new(AtomicUsize::new(0));
        let mut listening = JoinSet::new();
        let counted = trips.clone();
        listening.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, target, counted.clone()));
            }
        });
        Ok(Self { port, trips, _listening: listening })
    }

    /// The count since the last call. It leaves out the pool's check of a connection, which is a `Sync` alone.
    pub fn take(&self) -> usize {
        self.trips.swap(0, SeqCst)
    }
}

async fn relay(mut client: TcpStream, target: u16, trips: Arc<AtomicUsize>) -> Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await?;
    server.set_nodelay(true)?;
    client.set_nodelay(true)?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    let requests = async {
        // The first message has no type.
        let mut kind = None;
        let mut previous = SYNC;
        loop {
            let length = from_client.read_u32().await?;
            let mut body = vec![0; length as usize - 4];
            from_client.read_exact(&mut body).await?;
            if kind == Some(QUERY) || kind == Some(SYNC) && ![QUERY, SYNC].contains(&previous) {
                trips.fetch_add(1, SeqCst);
            }
            to_server.write_all(&[kind.as_slice(), &length.to_be_bytes(), &body].concat()).await?;
            previous = kind.unwrap_or(SYNC);
            kind = Some(from_client.read_u8().await?);
        }
    };
    tokio::select! {
        ended = requests => ended,
        ended = tokio::io::copy(&mut from_server, &mut to_client) => Ok(ended.map(drop)?),
    }
}
