//! A load generator for HTTP and for Redis, on one thread. It parses no more than the length of each answer.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::{JoinSet, LocalSet};

pub const CONNECTIONS: usize = 64;
/// Enough to fill the processor with batches, and too few for any to be shed.
pub const BATCH_CONNECTIONS: usize = 16;
pub const SPELL: Duration = Duration::from_secs(3);

/// An id from 1 to `count`, the n-th about n times rarer than the first.
pub fn zipf(rng: &mut fastrand::Rng, count: usize) -> usize {
    (count as f64 + 1.0).powf(rng.f64()) as usize
}

pub fn http(method: &str, path: &str, key: &str, body: &str) -> Vec<u8> {
    let length = if body.is_empty() { String::new() } else { format!("content-length: {}\r\n", body.len()) };
    format!("{method} {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {key}\r\n{length}\r\n{body}").into()
}

/// The status of an answer, and its whole length, once its head has arrived.
fn frame(answer: &[u8]) -> Option<(u16, usize)> {
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.trim().parse::<usize>().ok();
    if let Some(bulk) = answer.strip_prefix(b"$") {
        let line = bulk.iter().position(|byte| *byte == b'\n')?;
        return Some(number(&bulk[..line]).map_or((404, line + 2), |length| (200, line + length + 4)));
    }
    let (mut head, mut length) = (0, 0);
    for line in answer.split_inclusive(|byte| *byte == b'\n') {
        head += line.len();
        match line.strip_prefix(b"content-length:") {
            Some(digits) => length = number(digits)?,
            None if line == b"\r\n" => return Some((number(answer.get(9..12)?)? as u16, head + length)),
            None => {}
        }
    }
    None
}

struct Connection {
    stream: TcpStream,
    answer: Vec<u8>,
}

impl Connection {
    async fn ask(&mut self, request: &[u8]) -> Result<u16> {
        self.stream.write_all(request).await?;
        self.answer.clear();
        loop {
            self.answer.reserve(4096);
            ensure!(self.stream.read_buf(&mut self.answer).await? > 0, "the server closed the connection");
            if let Some((status, _)) = frame(&self.answer).filter(|(_, length)| self.answer.len() >= *length) {
                return Ok(status);
            }
        }
    }
}

/// Opens the connections, and then runs `work` on each with the time at which all began.
async fn on_each<F>(port: u16, connections: usize, work: impl Fn(Connection, Instant) -> F) -> Result<Duration>
where
    F: Future<Output = Result<()>> + 'static,
{
    let mut opened = Vec::new();
    for _ in 0..connections {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        opened.push(Connection { stream, answer: Vec::new() });
    }
    let (began, mut tasks) = (Instant::now(), JoinSet::new());
    for connection in opened {
        tasks.spawn_local(work(connection, began));
    }
    tasks.join_all().await.into_iter().collect::<Result<()>>()?;
    Ok(began.elapsed())
}

/// On a runtime of its own, so that no answer has to wake a second thread.
fn alone<T: Send>(work: impl AsyncFnOnce() -> Result<T> + Send) -> Result<T> {
    let run = || LocalSet::new().block_on(&tokio::runtime::Builder::new_current_thread().enable_all().build()?, work());
    tokio::task::block_in_place(|| {
        std::thread::scope(|scope| scope.spawn(run).join().ok().context("the load failed")?)
    })
}

/// Requests that are sent in order, and round again. Each spell goes on from the last, so that a small cache cannot
/// learn the opening.
#[derive(Clone)]
pub struct Script {
    requests: Arc<[Vec<u8>]>,
    sent: Arc<AtomicUsize>,
}

impl FromIterator<Vec<u8>> for Script {
    fn from_iter<I: IntoIterator<Item = Vec<u8>>>(requests: I) -> Self {
        Self { requests: requests.into_iter().collect(), sent: Arc::default() }
    }
}

impl Script {
    fn next(&self) -> &[u8] {
        &self.requests[self.sent.fetch_add(1, Ordering::Relaxed) % self.requests.len()]
    }

    /// Answers a second, with each connection asking again as soon as it is answered. All must succeed.
    pub fn rate(&self, port: u16) -> Result<f64> {
        self.rate_with(port, CONNECTIONS)
    }

    pub fn rate_with(&self, port: u16, connections: usize) -> Result<f64> {
        self.closed_loop(port, connections, |_, began| began.elapsed() < SPELL)
    }

    /// Sends each request once.
    pub fn play(&self, port: u16, connections: usize) -> Result<f64> {
        let count = self.requests.len();
        self.closed_loop(port, connections, move |sent, _| sent < count)
    }

    fn closed_loop(
        &self,
        port: u16,
        connections: usize,
        go_on: impl Fn(usize, Instant) -> bool + Copy + Send + 'static,
    ) -> Result<f64> {
        alone(async move || {
            let sent = Rc::new(Cell::new(0));
            let work = |mut connection: Connection, began| {
                let (sent, script) = (sent.clone(), self.clone());
                async move {
                    while go_on(sent.get(), began) {
                        sent.set(sent.get() + 1);
                        let status = connection.ask(script.next()).await?;
                        ensure!(status < 300, "{}", String::from_utf8_lossy(&connection.answer));
                    }
                    Ok(())
                }
            };
            let took = on_each(port, connections, work).await?;
            Ok(sent.get() as f64 / took.as_secs_f64())
        })
    }

    /// Sends at a fixed rate. Gives each answer's status, and its milliseconds from when it was due, so that stalls count.
    pub fn at(&self, port: u16, rate: f64, length: Duration, connections: usize) -> Result<Vec<(u16, f64)>> {
        alone(async || {
            let (sent, answers) = (Rc::new(Cell::new(0)), Rc::new(RefCell::new(Vec::new())));
            let work = |mut connection: Connection, began: Instant| {
                let (sent, answers, script) = (sent.clone(), answers.clone(), self.clone());
                async move {
                    loop {
                        let n = sent.replace(sent.get() + 1);
                        let due = began + Duration::from_secs_f64(n as f64 / rate);
                        // A server that falls far behind is not waited for.
                        if due > began + length || began.elapsed() > length * 2 {
                            return Ok(());
                        }
                        tokio::time::sleep_until(due.into()).await;
                        let status = connection.ask(script.next()).await?;
                        answers.borrow_mut().push((status, due.elapsed().as_secs_f64() * 1e3));
                    }
                }
            };
            on_each(port, connections, work).await?;
            Ok(answers.take())
        })
    }
}
