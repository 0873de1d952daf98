//! The server's URL, and requests to it as bytes.

use sparring_io::{Problem, Result};
use sparring_model::diagnostic::clip;
use sparring_model::wire::http::Request;

use super::framing::Asked;

/// A request that is ready to be sent.
#[derive(Clone, Debug)]
pub struct Outgoing {
    pub bytes: Vec<u8>,
    /// `GET /path`.
    pub title: String,
    pub asked: Asked,
    /// Whether it says that it is the last on its connection.
    pub closes: bool,
}

/// Where the requests go.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// `HOST:PORT`, or a port on the loopback address.
    pub address: String,
    pub is_tls: bool,
    host: String,
    /// Comes before each path.
    prefix: String,
}

impl Site {
    /// From `http://HOST:PORT/PREFIX` or `https://…`, of which all but the host or the port may be missing.
    pub fn parse(url: &str) -> Result<Site> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let is_tls = scheme.eq_ignore_ascii_case("https");
        if !is_tls && !scheme.eq_ignore_ascii_case("http") {
            return Err(Problem::usage(format!("--http speaks http and https, and not {scheme}")));
        }
        let usual_port = if is_tls { 443 } else { 80 };
        let (host, prefix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if host.is_empty()
            || host.contains('@')
            || rest.contains(|c: char| !c.is_ascii_graphic() || "?#".contains(c))
        {
            return Err(Problem::usage(format!("`{url}` is not the address of a server"))
                .help("write it as in http://127.0.0.1:8080/api, with no user and no query"));
        }
        let (address, host) = match host.trim_start_matches(':').parse::<u16>() {
            Ok(port) => (port.to_string(), format!("127.0.0.1:{port}")),
            Err(_) if host.ends_with(']') || !host.contains(':') => {
                (format!("{host}:{usual_port}"), host.to_owned())
            }
            Err(_) => (host.to_owned(), host.to_owned()),
        };
        Ok(Site { address, is_tls, host, prefix: prefix.trim_end_matches('/').to_owned() })
    }

    /// The model's own headers replace those that a client sends unasked.
    pub fn prepare(&self, mut request: Request) -> Outgoing {
        request.suggest("Host", &self.host);
        request.suggest("User-Agent", concat!("sparring/", env!("CARGO_PKG_VERSION")));
        request.suggest("Accept", "*/*");
        request.suggest("Accept-Encoding", "identity");
        if request.body.is_some() || ["POST", "PUT", "PATCH"].contains(&request.method.as_str()) {
            request.suggest("Content-Length", &request.body.as_ref().map_or(0, Vec::len).to_string());
        }
        request.headers.sort_by_key(|(name, _)| !name.eq_ignore_ascii_case("host"));
        let prefix = if request.target == "*" { "" } else { &self.prefix };
        let title = format!("{} {prefix}{}", request.method, request.target);
        let mut head = format!("{title} HTTP/1.1\r\n");
        request.headers.iter().for_each(|(name, value)| head.extend([name, ": ", value, "\r\n"]));
        Outgoing {
            bytes: [head.as_bytes(), b"\r\n", request.body.as_deref().unwrap_or_default()].concat(),
            title: clip(&title, 120),
            asked: Asked { is_head: request.method == "HEAD", opens: request.opens },
            closes: request.closes(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_leave_parts_out() {
        for (url, address, start) in [
            ("8080", "8080", "GET /a HTTP/1.1\r\nHost: 127.0.0.1:8080\r\n"),
            ("http://localhost/api/", "localhost:80", "GET /api/a HTTP/1.1\r\nHost: localhost\r\n"),
            ("HTTPS://localhost", "localhost:443", "GET /a HTTP/1.1\r\nHost: localhost\r\n"),
            ("[::1]:81", "[::1]:81", "GET /a HTTP/1.1\r\nHost: [::1]:81\r\n"),
        ] {
            let site = Site::parse(url).unwrap();
            assert_eq!(site.address, address);
            assert!(
                site.prepare(Request::plain("GET /a").unwrap()).bytes.starts_with(start.as_bytes()),
                "{url}"
            );
        }
    }

    #[test]
    fn a_question_to_the_whole_server_has_no_prefix() {
        let site = Site::parse("localhost/api").unwrap();
        assert_eq!(site.prepare(Request::plain("OPTIONS *").unwrap()).title, "OPTIONS *");
    }
}
