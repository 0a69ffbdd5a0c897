//! Writes a certificate's subject in Java's dialect of RFC 2253.

use x509_parser::asn1_rs::{Tag, ToDer};
use x509_parser::x509::{AttributeTypeAndValue, X509Name};

use super::CertificateError;

/// The attributes that RFC 2253 names. Any other is written as its OID and its value's DER in hexadecimal.
const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

pub(super) fn rfc2253(name: &X509Name<'_>) -> Result<String, CertificateError> {
    let mut parts = Vec::new();
    for part in name.iter() {
        parts.push(part.iter().map(write_attribute).collect::<Result<Vec<_>, _>>()?.join("+"));
    }
    parts.reverse();
    Ok(parts.join(","))
}

/// The attribute's value, if it is a well-formed string of a type that Java prints.
pub(super) fn text(attribute: &AttributeTypeAndValue<'_>) -> Option<String> {
    let bytes = attribute.as_slice();
    match attribute.attr_value().tag() {
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String | Tag::GeneralString => {
            String::from_utf8(bytes.to_vec()).ok()
        }
        Tag::T61String => Some(bytes.iter().copied().map(char::from).collect()),
        Tag::BmpString => match bytes.as_chunks() {
            (pairs, []) => char::decode_utf16(pairs.iter().copied().map(u16::from_be_bytes)).map(Result::ok).collect(),
            _ => None,
        },
        _ => None,
    }
}

fn write_attribute(attribute: &AttributeTypeAndValue<'_>) -> Result<String, CertificateError> {
    let oid = attribute.attr_type().to_id_string();
    let keyword = KEYWORDS.into_iter().find_map(|(known, keyword)| (known == oid).then_some(keyword));
    if let Some((keyword, text)) = keyword.zip(text(attribute)) {
        return Ok(format!("{keyword}={}", escape(&text)));
    }
    let der = attribute.attr_value().to_der_vec().map_err(|error| CertificateError::Malformed(error.to_string()))?;
    let hex: String = der.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(format!("{}=#{hex}", keyword.unwrap_or(&oid)))
}

/// Java escapes more than the RFC asks: `=` and `#` anywhere, and all of the padding at both ends.
fn escape(text: &str) -> String {
    const PADDING: [char; 2] = [' ', '\r'];
    let unpadded = text.len() - text.trim_start_matches(PADDING).len()..text.trim_end_matches(PADDING).len();
    let mut escaped = String::new();
    for (index, c) in text.char_indices() {
        match c {
            '\0' => escaped.push_str("\\00"),
            _ if ",=+<>#;\"\\".contains(c) || !unpadded.contains(&index) => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
