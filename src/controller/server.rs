//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::{convert::Infallible, sync::Arc, time::Duration};

use http::{HeaderValue, Request, Response, StatusCode, header::CONTENT_TYPE};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::TcpListener,
    sync::Mutex,
    time::{sleep, timeout},
};

use super::{
    context::ControllerContext, deduplicating_logger::DeduplicatingLogger, metrics::encode_metrics,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub async fn serve_http(listener: TcpListener, context: Arc<ControllerContext>) {
    // Concurrent scrapes would each hold a copy of every series.
    let scrape_lock = Arc::new(Mutex::new(()));
    let mut logger = DeduplicatingLogger::default();
    loop {
        let connection = match listener.accept().await {
            Ok((connection, _)) => TokioIo::new(connection),
            Err(error) => {
                logger.log_error(format!("cannot accept a connection: {error}"));
                sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            }
        };
        let (context, scrape_lock) = (context.clone(), scrape_lock.clone());
        // One request per connection, with a timeout, so that a slow or idle client cannot hold resources.
        tokio::spawn(timeout(CONNECTION_TIMEOUT, async move {
            let service = service_fn(|request| handle_request(request, &context, &scrape_lock));
            let mut http = http1::Builder::new();
            http.keep_alive(false)
                .timer(TokioTimer::new())
                .header_read_timeout(REQUEST_TIMEOUT);
            http.serve_connection(connection, service).await
        }));
    }
}

async fn handle_request(
    request: Request<Incoming>,
    context: &Arc<ControllerContext>,
    scrape_lock: &Mutex<()>,
) -> Result<Response<String>, Infallible> {
    let (status, body) = match request.uri().path() {
        "/healthz" => (StatusCode::OK, "ok\n".into()),
        "/readyz" if context.results.is_ready() => (StatusCode::OK, "ok\n".into()),
        "/readyz" => (
            StatusCode::SERVICE_UNAVAILABLE,
            "waiting for the first list of pods, nodes and namespaces\n".into(),
        ),
        "/metrics" => {
            let _guard = scrape_lock.lock().await;
            match encode_metrics(context.clone()).await {
                Ok(text) => (StatusCode::OK, text),
                Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
            }
        }
        _ => (
            StatusCode::NOT_FOUND,
            "misplaced serves /metrics, /healthz and /readyz\n".into(),
        ),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"),
    );
    Ok(response)
}
