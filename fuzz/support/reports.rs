// Included by the targets for `src/reports`, with stand-ins for what it takes from elsewhere.

// The product reaches `Url` through reqwest.
extern crate url as reqwest;

#[path = "../../src/assets/redact.rs"]
mod assets;
#[path = "../../src/reports/lines.rs"]
mod lines;
#[path = "../../src/reports/meaning.rs"]
mod meaning;
#[path = "../../src/reports/messages.rs"]
mod messages;
#[path = "../../src/reports/redact.rs"]
mod redact;
#[path = "../../src/text.rs"]
mod text;

mod api {
    #[derive(Debug, PartialEq)]
    pub enum Step {
        Load,
        Validate,
        Install,
    }
}

mod plan {
    pub mod events {
        #[derive(Debug, PartialEq)]
        pub enum Fact {
            ConfigAccepted,
            Booting,
            Installed,
            Failed(crate::api::Step, String),
        }

        #[derive(Debug, PartialEq)]
        pub struct Names {
            pub hostname: String,
            pub addresses: Vec<std::net::IpAddr>,
        }
    }
}

mod talos {
    pub fn is_secret_key(key: &str) -> bool {
        key.contains("token")
    }
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub text: String,
    pub number: Option<u64>,
    pub fact: Option<plan::events::Fact>,
}

impl Entry {
    /// It becomes one line of a log, and what it proves may go into a condition.
    fn assert_is_one_short_line(&self) {
        let cause = match &self.fact {
            Some(plan::events::Fact::Failed(_, cause)) => cause.as_str(),
            _ => "",
        };
        for text in [&self.text, cause] {
            assert!(!text.contains(char::is_control));
            assert!(text.chars().count() <= 4100);
        }
    }
}
