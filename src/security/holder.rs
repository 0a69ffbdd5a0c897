//! Who a certificate says its holder is.

use std::fmt;

use super::{CertificateError, subject};

/// What a certificate's holder may do. Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Client,
    Operator,
    Member,
}

impl Role {
    /// The organisational unit (OU) that carries this role in a certificate's subject.
    pub(super) fn unit(self) -> String {
        format!("rollcall-{self}")
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Client => "client",
            Self::Operator => "operator",
            Self::Member => "member",
        })
    }
}

/// The identity in a certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    /// The highest role that the subject names, or [`Role::Client`] if it names none.
    pub role: Role,
    /// The subject as Java's `X500Principal.getName()` writes it, which is what ZooKeeper's `x509` ACLs hold.
    pub subject: String,
}

impl Holder {
    /// Reads a DER certificate. It does not verify it: that is the TLS handshake's job.
    pub fn of(der: &[u8]) -> Result<Self, CertificateError> {
        let (_, certificate) =
            x509_parser::parse_x509_certificate(der).map_err(|error| CertificateError::Malformed(error.to_string()))?;
        let name = certificate.subject();
        let units: Vec<_> = name.iter_organizational_unit().filter_map(subject::text).collect();
        let role = [Role::Member, Role::Operator].into_iter().find(|role| units.contains(&role.unit()));
        Ok(Self { role: role.unwrap_or(Role::Client), subject: subject::rfc2253(name)? })
    }
}

#[cfg(test)]
mod tests {
    use rcgen::string::BmpString;
    use rcgen::{CertificateParams, DistinguishedName, DnType, DnValue, KeyPair};

    use super::*;

    fn holder(attributes: impl IntoIterator<Item = (DnType, DnValue)>) -> Holder {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        for (kind, value) in attributes {
            params.distinguished_name.push(kind, value);
        }
        Holder::of(params.self_signed(&KeyPair::generate().unwrap()).unwrap().der()).unwrap()
    }

    #[test]
    fn only_an_exact_unit_gives_a_role() {
        for (kind, value, role) in [
            (DnType::OrganizationalUnitName, "rollcall-member", Role::Member),
            (DnType::OrganizationalUnitName, "rollcall-operator", Role::Operator),
            (DnType::OrganizationalUnitName, "rollcall-members", Role::Client),
            (DnType::CommonName, "rollcall-member", Role::Client),
            (DnType::CommonName, "x,OU=rollcall-member", Role::Client),
        ] {
            assert_eq!(holder([(kind, value.into())]).role, role, "{value}");
        }
    }

    #[test]
    fn the_subject_is_written_as_java_writes_it() {
        let holder = holder([
            (DnType::CountryName, "DE".into()),
            (DnType::LocalityName, DnValue::BmpString(BmpString::try_from("Köln").unwrap())),
            (DnType::OrganizationName, "Acme, Inc. <a=b+c>".into()),
            (DnType::CommonName, "  #a b\0 ".into()),
            (DnType::CustomDnType(vec![1, 2, 840, 113549, 1, 9, 1]), DnValue::Ia5String("a@b".try_into().unwrap())),
        ]);
        let expected = r"1.2.840.113549.1.9.1=#1603614062,CN=\ \ \#a b\00\ ,O=Acme\, Inc. \<a\=b\+c\>,L=Köln,C=DE";
        assert_eq!(holder.subject, expected);
    }

    #[test]
    fn other_bytes_are_refused() {
        assert!(matches!(Holder::of(b"0\x03abc"), Err(CertificateError::Malformed(_))));
    }
}
