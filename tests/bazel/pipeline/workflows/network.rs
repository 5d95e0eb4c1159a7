//! The way from a job to moto, on which a case can make state slow to save, or impossible.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Instant,
};

const REFUSAL: &str = "HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

#[derive(Clone, Default)]
pub struct Faults {
    /// No request gets through before then.
    pub stalled_until: Option<Instant>,
    /// The path of an object that cannot be written.
    pub refused: Option<String>,
}

pub struct Network {
    pub url: String,
    pub faults: Arc<Mutex<Faults>>,
}

impl Network {
    pub fn to(server_url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let network = Self { url, faults: Arc::default() };
        let (server, faults) = (server_url.replace("http://", ""), Arc::clone(&network.faults));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, faults) = (server.clone(), Arc::clone(&faults));
                thread::spawn(move || relay(client, TcpStream::connect(server)?, &faults));
            }
        });
        network
    }
}

fn relay(mut client: TcpStream, mut server: TcpStream, faults: &Mutex<Faults>) -> io::Result<()> {
    let (mut replies, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || {
        io::copy(&mut replies, &mut to_client)?;
        to_client.shutdown(Shutdown::Write)
    });
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = client.read(&mut buffer)? {
        let Faults { stalled_until, refused } = faults.lock().unwrap().clone();
        if let Some(end) = stalled_until {
            thread::sleep(end.saturating_duration_since(Instant::now()));
        }
        if refused.is_some_and(|path| buffer.starts_with(format!("PUT {path}?").as_bytes())) {
            client.write_all(REFUSAL.as_bytes())?;
            io::copy(&mut client, &mut io::sink())?;
            break;
        }
        server.write_all(&buffer[..count])?;
    }
    server.shutdown(Shutdown::Write)
}
