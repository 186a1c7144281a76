//! The agent as `/init`. The kernel panics if its first process ends, so every path leads to a
//! reboot or a kexec.

use std::process::ExitCode;
use std::time::Duration;
use std::{panic, thread};

use ironwake_wire::Registration;
use ring::rand;

use crate::bmc::{self, Bmc};
use crate::cmdline::KernelArgs;
use crate::console::say;
use crate::drivers::{Drivers, firmware};
use crate::init;
use crate::kexec::Files;
use crate::machine::Machine;
use crate::net::Network;
use crate::session::{self, End};
use crate::settings::Settings;
use crate::tpm;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Time to read the console, and a brake on a machine that fails at every boot.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

pub fn main() -> ExitCode {
    if !init::is_first_process() {
        say(format_args!(
            "ironwake-agent {VERSION} runs only as the first process of a netbooted machine; \
             `ironwake assets --agent FILE` packs it into an initramfs"
        ));
        return ExitCode::from(2);
    }
    panic::set_hook(Box::new(|panic| say(panic)));
    let outcome = panic::catch_unwind(run).unwrap_or_else(|_| Err("the agent has a bug".into()));
    match outcome {
        Ok(End::Kexec) => init::kexec(),
        Ok(End::Reboot) => {}
        Err(error) => {
            let seconds = PAUSE_AFTER_FAILURE.as_secs();
            say(format_args!("{error}; rebooting in {seconds} s"));
            thread::sleep(PAUSE_AFTER_FAILURE);
        }
    }
    init::reboot()
}

fn run() -> Result<End, Box<dyn std::error::Error>> {
    init::prepare("ironwake")?;
    say(format_args!("agent {VERSION} is starting"));
    let args = KernelArgs::read()?;
    let settings = Settings::from_args(&args)?;

    // TLS needs random numbers, and a machine with no source of them takes a while to make some.
    thread::spawn(|| rand::generate::<[u8; 4]>(&rand::SystemRandom::new()).is_ok());
    firmware::watch();
    let mut drivers = Drivers::new(&args);
    let mut network = Network::new(settings.boot_mac, settings.vlan);
    // No device asks for this one: it only offers the BMC to programs.
    drivers.load(bmc::DRIVER);
    init::mount_efi_variables(&mut drivers);
    network.connect(&mut drivers);
    let files = Files::prefetch(&settings.server, &settings.prefetch);
    drivers.settle();

    let mut machine = Machine::new("/", Bmc::find(), files);
    let registration = Registration {
        tpm: tpm::proof(&settings.token),
        ..machine.registration(&network)
    };
    // The server may be out of reach from the network of the NIC that got the first lease.
    let on_silence = || network.use_all_nics();
    Ok(session::run(
        &settings,
        registration,
        &mut machine,
        on_silence,
    )?)
}
