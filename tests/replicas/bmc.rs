//! A BMC that speaks Sidero's management API.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ironwake_lab::http::{Service, ok, status};
use serde_json::json;

pub struct Bmc {
    pub service: Service,
    is_on: Arc<AtomicBool>,
}

impl Bmc {
    pub fn start() -> Self {
        let is_on = Arc::new(AtomicBool::new(true));
        let power = is_on.clone();
        let service = Service::start(move |request| {
            match request.line.as_str() {
                "GET /status" => return ok(&json!({"PoweredOn": power.load(SeqCst)})),
                "POST /poweron" => power.store(true, SeqCst),
                "POST /poweroff" => power.store(false, SeqCst),
                _ => {}
            }
            status(200)
        });
        Self { service, is_on }
    }

    pub fn is_on(&self) -> bool {
        self.is_on.load(SeqCst)
    }
}
