//! BMCs whose TLS has only ciphers that rustls lacks.

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;

use openssl::ssl::{Ssl, SslContext, SslFiletype, SslMethod, SslVersion};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_openssl::SslStream;

use crate::certificates::Certificates;
use crate::operator::{Operator, redfish};
use crate::stand_ins::redfish::Bmc;

const RSA_EXCHANGE: &str = "AES256-GCM-SHA384";

struct OldBmc {
    bmc: Bmc,
    address: SocketAddr,
    _runtime: Runtime,
}

impl OldBmc {
    /// It shows the certificate `name`, and offers `cipher` alone.
    fn start(certificates: &Certificates, name: &str, cipher: &str, newest: SslVersion) -> Self {
        let mut tls = SslContext::builder(SslMethod::tls_server()).unwrap();
        tls.set_max_proto_version(Some(newest)).unwrap();
        (tls.set_cipher_list(&format!("{cipher}:@SECLEVEL=0"))).unwrap();
        let file = |extension| certificates.folder.join(format!("{name}.{extension}"));
        tls.set_certificate_chain_file(file("pem")).unwrap();
        (tls.set_private_key_file(file("key"), SslFiletype::PEM)).unwrap();

        let (bmc, runtime) = (Bmc::start(&json!({}), |_, _| None), Runtime::new().unwrap());
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let listener = listener.unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(forward(listener, tls.build(), bmc.service.address));
        Self {
            bmc,
            address,
            _runtime: runtime,
        }
    }

    fn operator(&self, host: &str, mut trust: Value, is_legacy: bool) -> Operator<'static> {
        trust["legacyTLS"] = json!(is_legacy);
        let endpoint = format!("{host}:{}/system", self.address.port());
        Operator::with(redfish(&endpoint, trust))
    }
}

async fn forward(listener: TcpListener, tls: SslContext, plain: SocketAddr) {
    while let Ok((client, _)) = listener.accept().await {
        let mut client = SslStream::new(Ssl::new(&tls).unwrap(), client).unwrap();
        if Pin::new(&mut client).accept().await.is_ok() {
            let mut bmc = TcpStream::connect(plain).await.unwrap();
            drop(tokio::io::copy_bidirectional(&mut client, &mut bmc).await);
        }
    }
}

#[test]
fn old_ciphers_are_refused_until_the_server_allows_them() {
    let certificates = Certificates::new("rsa:1024");
    for cipher in [RSA_EXCHANGE, "AES128-SHA", "ECDHE-RSA-AES128-SHA256"] {
        let old = OldBmc::start(&certificates, "ca", cipher, SslVersion::TLS1_2);
        let operator = |is_legacy| old.operator("127.0.0.1", certificates.trust("ca"), is_legacy);
        operator(false).assert_refused("pxe", "set spec.redfish.legacyTLS");
        assert_eq!(operator(true).power("pxe"), "on", "{cipher}");
        assert_eq!(old.bmc.machine().boots.len(), 1, "{cipher}");
        let requests = old.bmc.service.requests();
        assert_eq!(requests[0].line, "GET /system");
        assert_eq!(requests[0].headers["host"], old.address.to_string());
    }
}

#[test]
fn old_ciphers_leave_the_certificate_checked() {
    let certificates = Certificates::new("rsa:2048");
    let old = OldBmc::start(&certificates, "bmc", RSA_EXCHANGE, SslVersion::TLS1_2);
    for (host, trust, why) in [
        ("127.0.0.1", json!({}), "its issuer is unknown"),
        (
            "127.0.0.1",
            certificates.trust("other"),
            "its issuer is unknown",
        ),
        (
            "localhost",
            certificates.trust("ca"),
            "it is for another name",
        ),
    ] {
        old.operator(host, trust, true)
            .assert_refused("status", why);
    }
    assert!(
        old.bmc.service.requests().is_empty(),
        "the password was sent"
    );
    for trust in [
        certificates.trust("ca"),
        json!({"insecureSkipVerify": true}),
    ] {
        assert_eq!(old.operator("127.0.0.1", trust, true).power("status"), "on");
    }
}

#[test]
fn tls_before_1_2_stays_refused() {
    let certificates = Certificates::new("rsa:1024");
    let old = OldBmc::start(&certificates, "ca", "AES128-SHA", SslVersion::TLS1_1);
    (old.operator("127.0.0.1", certificates.trust("ca"), true))
        .assert_refused("status", "needs TLS 1.2");
}
