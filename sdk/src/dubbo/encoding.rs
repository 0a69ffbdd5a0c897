//! The form encoding of Java's `URLEncoder` and `URLDecoder`, which turns a URL into a node name.

use super::UrlError;

pub(super) fn encode(text: &str) -> String {
    // Enough for a typical URL, in which one byte in six is escaped.
    let mut encoded = String::with_capacity(text.len() * 3 / 2);
    encoded.extend(form_urlencoded::byte_serialize(text.as_bytes()));
    encoded
}

pub(super) fn decode(encoded: &str) -> Result<String, UrlError> {
    let decoded = String::from_utf8(decode_bytes(encoded)?);
    Ok(decoded.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// Decodes in one allocation. Unlike the `form_urlencoded` crate, and like Java, it refuses a broken escape.
pub(crate) fn decode_bytes(encoded: &str) -> Result<Vec<u8>, UrlError> {
    let mut decoded = Vec::with_capacity(encoded.len());
    let mut bytes = encoded.bytes();
    while let Some(byte) = bytes.next() {
        decoded.push(match byte {
            b'+' => b' ',
            b'%' => hex_digit(bytes.next())? << 4 | hex_digit(bytes.next())?,
            plain => plain,
        });
    }
    Ok(decoded)
}

fn hex_digit(byte: Option<u8>) -> Result<u8, UrlError> {
    let digit = byte.and_then(|byte| char::from(byte).to_digit(16));
    digit.map(|digit| digit as u8).ok_or(UrlError::BrokenEscape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoding_undoes_encoding() {
        let text = "a b+c%2F~*é😀";
        assert_eq!(decode(&encode(text)).unwrap(), text);
    }

    #[test]
    fn lower_case_escapes_and_invalid_utf8_are_read_as_java_reads_them() {
        assert_eq!(decode("%3a%FF").unwrap(), ":\u{fffd}");
    }

    #[test]
    fn broken_escapes_are_refused() {
        for broken in ["%", "a%4", "%zz", "%+1", "%é"] {
            assert_eq!(decode(broken), Err(UrlError::BrokenEscape), "{broken}");
        }
    }
}
