//! The ways in which Proxmox says no.

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
    /// A parameter, and what is wrong with it.
    pub parameter: Option<(String, String)>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            parameter: None,
        }
    }

    /// Whatever a handler dies of, a missing VM included.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(500, message)
    }

    pub fn parameter(name: &str, reason: impl Into<String>) -> Self {
        Self {
            parameter: Some((name.to_owned(), reason.into())),
            ..Self::new(400, "Parameter verification failed.")
        }
    }

    pub fn unknown_parameter(name: &str) -> Self {
        Self::parameter(
            name,
            "property is not defined in schema and the schema does not allow additional properties",
        )
    }
}
