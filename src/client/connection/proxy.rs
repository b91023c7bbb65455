//! Selects the proxy for a server, by the rules of Go's `httpproxy` package.

use std::{env, net::IpAddr};

use anyhow::{Context, Result};
use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

pub struct Proxy {
    /// Has a port and no credentials, so it is safe to print.
    pub url: Uri,
    /// The user name and the password.
    pub basic_auth: Option<(String, String)>,
}

/// `proxy_url`, from the kubeconfig, applies regardless of the environment and of the server's address.
pub fn select_proxy(server_url: &Uri, proxy_url: Option<&str>) -> Result<Option<Proxy>> {
    let variable = if is_https(server_url) {
        "HTTPS_PROXY"
    } else {
        "HTTP_PROXY"
    };
    let (source, text) = match (proxy_url, get_variable(variable)) {
        (Some(text), _) => ("proxy-url", text.into()),
        (None, Some(text))
            if !is_exempt(server_url, &get_variable("NO_PROXY").unwrap_or_default()) =>
        {
            (variable, text)
        }
        (None, _) => return Ok(None),
    };
    // The value can hold a password, so the error does not quote it.
    let proxy = parse_proxy(&text).with_context(|| {
        format!("{source} is not of the form [http|https|socks5://][USER:PASSWORD@]HOST[:PORT]")
    })?;
    Ok(Some(proxy))
}

pub fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default();
    host == "localhost" || parse_ip(host).is_some_and(|ip| ip.is_loopback())
}

fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

fn get_variable(name: &str) -> Option<String> {
    [name, &name.to_lowercase()]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
}

fn parse_ip(host: &str) -> Option<IpAddr> {
    let ip: IpAddr = host.trim_matches(['[', ']']).parse().ok()?;
    Some(ip.to_canonical())
}

fn parse_proxy(text: &str) -> Option<Proxy> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let scheme = scheme.to_lowercase();
    let default_port = match &*scheme {
        "http" => 80,
        "https" => 443,
        "socks5" | "socks5h" => 1080,
        _ => return None,
    };
    let (user_info, address) = rest.rsplit_once('@').unzip();
    let url: Uri = format!("{scheme}://{}", address.unwrap_or(rest))
        .parse()
        .ok()?;
    let host = url.host().filter(|host| !host.is_empty())?;
    let port = match url.authority()?.as_str().strip_prefix(host)? {
        "" | ":" => default_port,
        _ => url.port_u16()?,
    };
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let basic_auth = user_info.map(|user_info| {
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        (decode(user), decode(password))
    });
    Some(Proxy {
        url: format!("{scheme}://{host}:{port}").parse().ok()?,
        basic_auth,
    })
}

fn is_exempt(server_url: &Uri, no_proxy: &str) -> bool {
    let host = server_url.host().unwrap_or_default().to_lowercase();
    let default_port = if is_https(server_url) { 443 } else { 80 };
    let port = server_url.port_u16().unwrap_or(default_port).to_string();
    is_loopback(server_url)
        || (no_proxy.to_lowercase().split(','))
            .any(|entry| matches_entry(entry.trim(), &host, &port))
}

/// A malformed `entry` of `NO_PROXY` matches nothing.
fn matches_entry(entry: &str, host: &str, port: &str) -> bool {
    let ip = parse_ip(host);
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip.is_some_and(|ip| network.contains(&ip));
    }
    // The colons of an IPv6 address without brackets delimit no port.
    let (entry_host, entry_port) = (entry.rsplit_once(':'))
        .filter(|(host, _)| !host.contains(':') || host.ends_with(']'))
        .unwrap_or((entry, ""));
    if entry_host.is_empty() || !(entry_port.is_empty() || entry_port == port) {
        return false;
    }
    if ip.is_some() {
        return ip == parse_ip(entry_host);
    }
    match entry_host
        .strip_prefix("*.")
        .or(entry_host.strip_prefix('.'))
    {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => host == entry_host || host.ends_with(&format!(".{entry_host}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `tests/kubeconfig` compares the other forms with kubectl.
    #[test]
    fn no_proxy_matches_ipv6_addresses_and_default_ports() {
        for (server, no_proxy, expected) in [
            ("https://[2001:db8::1]:6443", "2001:DB8::1", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:443", false),
            ("https://[2001:db8::1]:6443", "2001:db8::/32", true),
            ("https://[2001:db8::1]:6443", "2001:db8::2", false),
            ("https://[::1]:6443", "", true),
            ("https://api.example", "api.example:443", true),
            ("http://api.example", "api.example:443", false),
        ] {
            assert_eq!(
                is_exempt(&server.parse().unwrap(), no_proxy),
                expected,
                "{server} {no_proxy}"
            );
        }
    }

    #[test]
    fn a_proxy_url_gets_its_default_port_and_loses_its_credentials() {
        let parse_url = |text| parse_proxy(text).map(|proxy| proxy.url.to_string());
        assert_eq!(
            parse_url("socks5://me:secret@proxy").unwrap(),
            "socks5://proxy:1080/"
        );
        assert_eq!(parse_url("me:se@cret@proxy").unwrap(), "http://proxy:80/");
        assert_eq!(parse_url("https://[::1]/").unwrap(), "https://[::1]:443/");
        assert_eq!(parse_url("me:secret"), None);
    }
}
