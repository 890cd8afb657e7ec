//! A pgbouncer in transaction mode, in front of a test's PostgreSQL.

use std::{
    net::TcpStream,
    path::Path,
    process::{Child, Stdio},
};

use crate::{eventually, free_port, postgres::PostgresServer};

/// It has four connections to the server, and is killed on drop.
pub struct Pgbouncer {
    process: Child,
    port: u16,
}

impl Pgbouncer {
    /// It lets in one user, to the database `postgres`.
    pub fn before(server: &PostgresServer, user: &str, password: &str) -> Pgbouncer {
        let (port, target) = (free_port(), server.port());
        server.write("users", &format!(r#""{user}" "{password}""#));
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={target}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nlisten_backlog = 4096\nunix_socket_dir =\n\
             auth_type = md5\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n\
             default_pool_size = 4\nmax_client_conn = 2000\n"
        );
        server.write("pgbouncer.ini", &config);
        // Debian keeps it off an ordinary user's PATH.
        let program = Some(Path::new("/usr/sbin/pgbouncer")).filter(|path| path.exists());
        let mut command = server.command(program.unwrap_or(Path::new("pgbouncer")));
        let process = command.arg("pgbouncer.ini").stderr(Stdio::null()).spawn();
        let pgbouncer = Pgbouncer { process: process.expect("pgbouncer is installed"), port };
        eventually(|| TcpStream::connect(("127.0.0.1", port)).ok());
        pgbouncer
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Drop for Pgbouncer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
