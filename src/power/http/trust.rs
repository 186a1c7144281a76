//! Which certificates a BMC may present.

use std::error::Error;
use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore,
    SignatureScheme,
};

use super::{Fault, root_cause};

#[derive(Clone, Debug, PartialEq)]
pub enum Trust {
    /// The host's CA certificates.
    System,
    /// Any of these certificates itself, or one that they issued for the BMC's name.
    Bundle(Vec<CertificateDer<'static>>),
    Anyone,
}

impl Trust {
    pub fn bundle(pem: &str) -> Option<Self> {
        let certificates: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        let certificates = certificates.ok().filter(|found| !found.is_empty())?;
        Some(Self::Bundle(certificates))
    }

    pub fn build(&self, builder: reqwest::ClientBuilder) -> Result<reqwest::Client, String> {
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| root_cause(&error))?
            .dangerous()
            .with_custom_certificate_verifier(self.verifier()?)
            .with_no_client_auth();
        let client = builder.tls_backend_preconfigured(config).build();
        client.map_err(|error| root_cause(&error))
    }

    pub(super) fn verifier(&self) -> Result<Arc<dyn ServerCertVerifier>, String> {
        let bundle = match self {
            Self::System => {
                let verifier = rustls_platform_verifier::Verifier::new(provider());
                return Ok(Arc::new(verifier.map_err(|error| root_cause(&error))?));
            }
            Self::Bundle(certificates) => Some(certificates.clone()),
            Self::Anyone => None,
        };
        let algorithms = provider().signature_verification_algorithms;
        Ok(Arc::new(Verifier { bundle, algorithms }))
    }
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, as BMCs do"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The certificates that BMCs make for themselves often lack the BMC's address, have expired or
/// claim to be a CA, so the usual checks refuse them even when they are in the bundle. Being the
/// very certificate that the operator gave is a stronger proof than those checks.
#[derive(Debug)]
struct Verifier {
    /// With none, nothing is checked: not even signatures, whose keys may be too old to read.
    bundle: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(bundle) = &self.bundle
            && !bundle.iter().any(|own| own.as_ref() == presented.as_ref())
        {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(bundle.iter().cloned());
            let parsed = ParsedCertificate::try_from(presented)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots,
                intermediates,
                now,
                algorithms,
            )?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.bundle {
            Some(_) => verify_tls12_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.bundle {
            Some(_) => verify_tls13_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn tls_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    // `io::Error::source` skips the error that it wraps.
    let mut chain = std::iter::successors(Some(error), |error| {
        match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => (*error).source(),
        }
    });
    chain.find_map(|error| error.downcast_ref())
}

/// What is wrong with the certificate, if that is what failed.
pub fn certificate_problem(error: &(dyn Error + 'static)) -> Option<&'static str> {
    match tls_error(error)? {
        rustls::Error::InvalidCertificate(problem) => Some(describe(problem)),
        _ => None,
    }
}

/// The fault, if TLS is what failed.
pub(super) fn fault_of(error: &(dyn Error + 'static)) -> Option<Fault> {
    match tls_error(error)? {
        rustls::Error::InvalidCertificate(problem) => Some(Fault::Certificate(format!(
            "{}; put the BMC's certificate or its CA in spec.redfish.caBundle, or set \
             spec.redfish.insecureSkipVerify",
            describe(problem)
        ))),
        rustls::Error::PeerIncompatible(_)
        | rustls::Error::AlertReceived(
            AlertDescription::HandshakeFailure | AlertDescription::ProtocolVersion,
        ) => Some(Fault::CipherSuite(
            "it offers neither TLS 1.3 nor TLS 1.2 with ECDHE and AES-GCM or ChaCha20; update the \
             BMC's firmware, or set spec.redfish.legacyTLS"
                .to_owned(),
        )),
        rustls::Error::InvalidMessage(_) => Some(Fault::Failed(
            "it does not speak TLS on this port; check spec.redfish.endpoint".to_owned(),
        )),
        _ => None,
    }
}

/// Leaves out times and names, so that the text is the same at each try and holds nothing foreign.
fn describe(problem: &CertificateError) -> &'static str {
    use CertificateError as Problem;
    match problem {
        Problem::Expired | Problem::ExpiredContext { .. } => "it has expired",
        Problem::NotValidYet | Problem::NotValidYetContext { .. } => "it is not valid yet",
        Problem::NotValidForName | Problem::NotValidForNameContext { .. } => {
            "it is for another name than the endpoint's"
        }
        Problem::UnknownIssuer => "its issuer is unknown",
        _ => "it is self-signed, badly signed or of a kind too old to check",
    }
}
