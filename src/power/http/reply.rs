//! What a BMC's answer means for the request.

use ironwake_api::Sensitive;
use reqwest::StatusCode;
use serde_json::Value;

use crate::power::Fault;

/// The ends of Redfish message IDs with which a BMC puts a request off, whatever the status.
const BUSY: [&str; 3] = [
    "ServiceTemporarilyUnavailable",
    "ResourceInUse",
    // iDRAC, after an earlier request.
    "SYS518",
];
/// The same, for a request that the machine's state forbids. Both are iLO's.
const WRONG_STATE: [&str; 2] = [
    "InvalidOperationForSystemState",
    "UnableToModifyDuringSystemPOST",
];

pub struct Reply {
    pub status: StatusCode,
    pub etag: Option<String>,
    /// The token of a session that it opens, and the link that closes it.
    pub session: Option<(Sensitive, Option<String>)>,
    /// In seconds.
    pub(super) retry_after: Option<u64>,
    /// Null unless it is JSON.
    pub body: Value,
    /// The request and the answer in words, should it be a failure.
    pub(super) account: String,
}

impl Reply {
    pub fn success(self) -> Result<Self, Fault> {
        match self.status.as_u16() {
            200..=299 => Ok(self),
            // It says nothing against the request, so no other way is to be tried.
            _ if self.is_busy() => Err(Fault::Busy),
            _ if self.is_for_state() => Err(Fault::NotNow(self.account)),
            _ if self.is_failure() => Err(Fault::Failed(self.account)),
            _ => Err(Fault::Declined(self.account)),
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 503) || self.has_message(&BUSY)
    }

    fn is_for_state(&self) -> bool {
        self.status == StatusCode::CONFLICT || self.has_message(&WRONG_STATE)
    }

    /// Whether it leaves open what was done.
    pub(super) fn is_failure(&self) -> bool {
        !matches!(self.status.as_u16(), 200..=299 | 400..=499 | 501) && !self.is_for_state()
    }

    /// Whether it finds fault with what the request holds, which no other moment would change.
    pub fn blames_a_property(&self) -> bool {
        self.message_ids().any(|id| id.contains("Property"))
    }

    fn has_message(&self, ends: &[&str]) -> bool {
        !self.status.is_success()
            && (self.message_ids()).any(|id| ends.iter().any(|end| id.ends_with(end)))
    }

    fn message_ids(&self) -> impl Iterator<Item = &str> {
        let error = &self.body["error"];
        let details = error["@Message.ExtendedInfo"]
            .as_array()
            .into_iter()
            .flatten();
        (details.map(|detail| &detail["MessageId"]))
            .chain([&error["code"]])
            .filter_map(Value::as_str)
    }
}

/// The most telling part of a Redfish error.
pub(super) fn explanation(body: &Value) -> Option<&str> {
    [
        "/error/@Message.ExtendedInfo/0/Message",
        "/error/@Message.ExtendedInfo/0/MessageId",
        "/error/message",
    ]
    .into_iter()
    .find_map(|pointer| body.pointer(pointer)?.as_str())
}
